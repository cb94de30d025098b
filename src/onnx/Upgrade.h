// Brings nodes of older opsets into the form that the dialect has.
#pragma once

#include "onnx/Node.h"

namespace nicolo::onnx {

/// Creates the op for a checked node of any version, with whatever ops make up for the difference.
/// Returns a value for each output that the node wants.
llvm::SmallVector<mlir::Value> createUpgraded(mlir::OpBuilder &builder, Node &node);

} // namespace nicolo::onnx
