// Expands an op into the function body that ONNX defines for its operator.
#pragma once

#include "mlir/IR/Operation.h"

namespace onnx {
class AttributeProto;
} // namespace onnx

namespace nicolo::onnx {

/// Throws for a tensor or a type, which no function body can be given.
::onnx::AttributeProto exportAttribute(const std::string &name, mlir::Attribute attribute);

bool hasFunctionBody(mlir::Operation *op);

/// Returns a detached region of one block, whose arguments stand for the op's operands and have
/// `operandTypes`. Its onnx.yield has a value for each result that is not of type `none`, in order.
/// Everything in it is at the op's location. Copies of the op's subgraphs go on capturing the
/// values that the originals do, so destroy the region before those values.
std::unique_ptr<mlir::Region> expandFunctionBody(mlir::Operation *op, mlir::TypeRange operandTypes);

} // namespace nicolo::onnx
