// Reads an ONNX model into the onnx dialect.
#pragma once

#include "core/Signature.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace nicolo::onnx {

struct ImportOptions {
  std::vector<std::string> dims;         ///< each as "batch=1"
  std::vector<std::string> shapes;       ///< each as "x=1x3x?x?"
  std::vector<std::string> overridable;  ///< initialisers that stay inputs
  std::vector<std::string> outputs = {}; ///< values to give in place of the model's own outputs
};

/// Imports a binary or text model as `func.func @main`, whose arguments have the declared types and
/// whose other values have no shapes yet. Throws an Error that does not repeat `path`.
mlir::OwningOpRef<mlir::ModuleOp> importModel(mlir::MLIRContext &context, llvm::StringRef path,
                                              const ImportOptions &options);

/// The signature that `@main` carries in its `onnx.signature` attribute.
Signature readSignature(mlir::ModuleOp module);
void writeSignature(mlir::ModuleOp module, const Signature &signature);

} // namespace nicolo::onnx
