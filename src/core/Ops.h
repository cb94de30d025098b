// The operations of the core dialect.
#pragma once

#include "core/Types.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "core/Enums.h.inc"

#define GET_OP_CLASSES
#include "core/Ops.h.inc"

namespace nicolo {

inline core::TensorType typeOf(mlir::Value tensor) {
  return llvm::cast<core::TensorType>(tensor.getType());
}
inline llvm::ArrayRef<Dim> shapeOf(mlir::Value tensor) { return typeOf(tensor).getShape(); }
inline ElementType elementOf(mlir::Value tensor) { return typeOf(tensor).getElement(); }

/// The terminator's operands, in an op with one region.
inline mlir::OperandRange yieldedBy(mlir::Operation *op) {
  return op->getRegion(0).front().getTerminator()->getOperands();
}

/// Whether `value` is a scalar in the body of a compute or scatter, and so depends on its index.
bool isBodyLocal(mlir::Value value);

/// The values from outside that `op` reads, in its regions too.
llvm::SmallVector<mlir::Value> inputsOf(mlir::Operation *op);

llvm::ArrayRef<Dim> symbolsDefinedBy(mlir::Operation *op);

/// Visits every dimension in the types and attributes of `op` and of the ops within it.
void walkDims(mlir::Operation *op, llvm::function_ref<void(const Dim &)> visit);

} // namespace nicolo
