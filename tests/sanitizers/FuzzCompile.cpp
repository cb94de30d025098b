// The libFuzzer target for the whole compiler: each model is refused, or becomes LLVM IR.
#include "FuzzedFile.h"
#include "driver/Compile.h"

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  return nicolo::readAsFile({data, size}, [&](llvm::StringRef path) {
    nicolo::CompileOptions options;
    options.portable = size % 8 == 0;
    nicolo::emitStage(path, nicolo::Stage::Llvm, options, llvm::nulls());
  });
}
