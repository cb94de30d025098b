// Which element of an operand each element of a result reads. Folding, fusion and code generation
// all follow indices through ops by these functions.
#pragma once

#include "core/Ops.h"

namespace nicolo {

/// Ops that only select elements, so that reading through them costs no arithmetic.
bool isView(mlir::Operation *op);
/// Views that leave the bytes as they are.
bool isAlias(mlir::Operation *op);
/// The value whose bytes `value` is, before any aliases.
mlir::Value stripAliases(mlir::Value value);

/// The index into `operand` for the element `index` of the result of a view, map, pad or compute.
/// The index of a value in a body is that of the compute or scatter round it.
Dims operandIndex(mlir::Operation *op, mlir::Value operand, llvm::ArrayRef<Dim> index);

/// The inverse, for a map, alias or transpose that does not broadcast `operand`.
Dims resultIndex(mlir::Operation *op, mlir::Value operand, llvm::ArrayRef<Dim> index);

/// `dim`, from a body, at one index and with the values of a load's position operands.
Dim instantiate(const Dim &dim, llvm::ArrayRef<Dim> index, llvm::ArrayRef<Dim> positions = {});
Dims loadIndex(core::LoadOp op, llvm::ArrayRef<Dim> index, llvm::ArrayRef<Dim> positions);

/// The conditions, apart from those that always hold, for `index` to lie within `shape`.
Dims rangeConditions(llvm::ArrayRef<Dim> index, llvm::ArrayRef<Dim> shape);

Dims permute(llvm::ArrayRef<Dim> dims, llvm::ArrayRef<int64_t> order);
llvm::SmallVector<int64_t> invert(llvm::ArrayRef<int64_t> order);

/// Whether an index has grown too long to follow further. Each reshape may multiply its length.
bool isTangled(llvm::ArrayRef<Dim> index);

} // namespace nicolo
