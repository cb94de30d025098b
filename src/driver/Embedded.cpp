// The files that the compiler carries, so that linking a model needs no toolchain.
#include "driver/Embedded.h"

#include "core/Error.h"

namespace nicolo {

struct EmbeddedFile {
  const char *data;
  size_t size;

  operator llvm::StringRef() const { return {data, size}; }
};

// Defined by runtime/CMakeLists.txt.
extern "C" const EmbeddedFile nicolo_embedded_header, nicolo_embedded_cpp_header,
    nicolo_embedded_profile_page, nicolo_embedded_onnxruntime_script, nicolo_embedded_kernel_header,
    nicolo_embedded_runtime_x86_64, nicolo_embedded_libc_x86_64, nicolo_embedded_libm_x86_64,
    nicolo_embedded_libpthread_x86_64, nicolo_embedded_libdl_x86_64,
    nicolo_embedded_runtime_aarch64, nicolo_embedded_libc_aarch64, nicolo_embedded_libm_aarch64,
    nicolo_embedded_libpthread_aarch64, nicolo_embedded_libdl_aarch64;

TargetFiles embeddedFilesFor(const llvm::Triple &triple) {
  if (triple.isOSLinux() && triple.getEnvironment() == llvm::Triple::GNU) {
    if (triple.getArch() == llvm::Triple::x86_64)
      return {nicolo_embedded_runtime_x86_64,
              {nicolo_embedded_libc_x86_64, nicolo_embedded_libm_x86_64,
               nicolo_embedded_libpthread_x86_64, nicolo_embedded_libdl_x86_64}};
    if (triple.getArch() == llvm::Triple::aarch64)
      return {nicolo_embedded_runtime_aarch64,
              {nicolo_embedded_libc_aarch64, nicolo_embedded_libm_aarch64,
               nicolo_embedded_libpthread_aarch64, nicolo_embedded_libdl_aarch64}};
  }
  throw Error("cannot compile for '" + triple.str() +
              "'; the targets are x86_64-linux-gnu and aarch64-linux-gnu");
}

llvm::StringRef embeddedHeader() { return nicolo_embedded_header; }
llvm::StringRef embeddedCppHeader() { return nicolo_embedded_cpp_header; }
llvm::StringRef embeddedProfilePage() { return nicolo_embedded_profile_page; }
llvm::StringRef embeddedOnnxRuntimeScript() { return nicolo_embedded_onnxruntime_script; }
llvm::StringRef embeddedKernelHeader() { return nicolo_embedded_kernel_header; }

} // namespace nicolo
