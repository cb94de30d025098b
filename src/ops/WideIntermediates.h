// Keeps f16 and bf16 intermediates in f32 between nodes.
//
// Lowering gives each node's results their declared type, so that operators see the types that ONNX
// defines. Those conversions are marked, and later bypassed by every use that computes in f32. A
// value is still rounded by an explicit Cast, and where it leaves a graph or enters a heap value.
#pragma once

#include "core/Tensor.h"

#include "mlir/IR/BuiltinOps.h"

namespace nicolo {

/// Converts a node's result from its arithmetic type to its declared `type`.
Tensor narrowImplicitly(const Tensor &x, ElementType type);

void keepIntermediatesWide(mlir::ModuleOp module);

} // namespace nicolo
