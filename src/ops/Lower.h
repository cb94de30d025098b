// From the onnx dialect to the core dialect.
#pragma once

#include "ops/Registry.h"

#include "mlir/IR/BuiltinOps.h"

namespace nicolo {

/// Replaces the body of @main, which then takes and returns heap values. Throws an Error that
/// lists every unsupported node, or names the first that cannot be lowered.
void lowerOperators(mlir::ModuleOp module, const Registry &registry);

/// Gives the ONNX ops the result types that lowering finds for them, as far as it gets.
void inferShapes(mlir::ModuleOp module, const Registry &registry);

} // namespace nicolo
