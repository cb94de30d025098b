// The files that the compiler carries, so that linking a model needs no toolchain.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/TargetParser/Triple.h"

#include <array>

namespace nicolo {

struct TargetFiles {
  llvm::StringRef runtime;              ///< a static archive
  std::array<llvm::StringRef, 4> glibc; ///< shared libraries with names and versions, and no code
};

/// Throws if models cannot be linked for `triple`.
TargetFiles embeddedFilesFor(const llvm::Triple &triple);

/// The text of nicolo.h.
llvm::StringRef embeddedHeader();
/// The text of nicolo.hpp.
llvm::StringRef embeddedCppHeader();
/// The texts of ProfilePage.html and onnxruntime_values.py, in src/tools.
llvm::StringRef embeddedProfilePage();
llvm::StringRef embeddedOnnxRuntimeScript();
/// The text of nicolo_kernel.h.
llvm::StringRef embeddedKernelHeader();

} // namespace nicolo
