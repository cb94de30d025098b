// The libFuzzer target for model files: each is refused, or becomes a valid module.
#include "FuzzedFile.h"
#include "onnx/Import.h"

#include "mlir/IR/Verifier.h"

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  return nicolo::readAsFile({data, size}, [](llvm::StringRef path) {
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    auto module = nicolo::onnx::importModel(context, path, {});
    if (mlir::failed(mlir::verify(*module)))
      std::abort();
    nicolo::onnx::readSignature(*module);
  });
}
