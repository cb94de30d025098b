// What `nicolo inspect` says of a model, as JSON. A library carries it too.
#pragma once

#include "core/Signature.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/JSON.h"

namespace nicolo {

/// The inputs, the outputs, the frozen initialisers and the metadata.
llvm::json::Object describeSignature(const Signature &signature);

/// Those, and the opsets, operators and weights of `model`, which has just been `imported`.
llvm::json::Object describeModel(llvm::StringRef model, mlir::ModuleOp imported);

/// The type of each output of a module whose shapes are inferred, in terms of the inputs'
/// dimensions: "float32[batch,2*n,?]". Empty for one that is not known to be a tensor.
std::vector<std::string> describeOutputTypes(mlir::ModuleOp inferred);

/// What a shared or static library carries, read without loading it. None if `path` is neither.
std::optional<llvm::json::Object> readDescription(llvm::StringRef path);

} // namespace nicolo
