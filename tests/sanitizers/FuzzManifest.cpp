// The libFuzzer target for manifests of kernels.
#include "FuzzedFile.h"
#include "schema/Manifest.h"

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  return nicolo::readAsFile({data, size}, [](llvm::StringRef path) {
    nicolo::schema::renderManifest(nicolo::schema::readManifest(path));
  });
}
