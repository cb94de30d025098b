// Evaluates single elements at compile time, so that shape arithmetic leaves no trace.
#pragma once

#include "core/Ops.h"

namespace nicolo {

/// An element: `real` for floats of 16 bits and more, and `integer` for everything else. Types
/// that are only stored hold their bits. A symbolic i32 or i64 is not wrapped to its type yet.
struct Known {
  Dim integer;
  double real = 0;
};

/// Whether elements of this type are held in Known::real.
bool isReal(ElementType type);

/// The element of `value` at `index`, if it follows from constants and symbols in a few steps.
std::optional<Known> evaluate(mlir::Value value, llvm::ArrayRef<Dim> index);

/// Each element of a tensor with a static shape, in order.
llvm::SmallVector<std::optional<Known>> evaluateAll(mlir::Value value);

/// As evaluateAll, for i64 sizes or axes. Exporters compute those in int32, so this assumes that
/// plausible sizes do not wrap there, and adds them to `int32Sizes` for the caller to check.
llvm::SmallVector<std::optional<Known>> evaluateSizes(mlir::Value value, Dims &int32Sizes);

/// The value that every element of `value` has, if it is one constant.
std::optional<double> splatValue(mlir::Value value);

/// The start of a reduction with `fn`.
Known identityOf(Fn fn, ElementType type);

/// Elements that are all constants, as a weight.
core::WeightAttr toWeight(core::TensorType type, llvm::ArrayRef<Known> elements);

} // namespace nicolo
