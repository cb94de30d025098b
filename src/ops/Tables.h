// Constant lists from attributes, and the tables through which runtime kernels search them. All are
// built when compiling, so a run pays only for the elements that it looks up.
#pragma once

#include "ops/Builder.h"

namespace nicolo {

using List = core::WeightAttr;

List listOf(Graph &graph, llvm::ArrayRef<llvm::StringRef> strings);
/// The first of these attributes that has any elements, as a vector, or else null. Each holds a
/// list of integers, floats or strings, or a tensor.
List optionalList(Graph &graph, mlir::Operation *op, llvm::ArrayRef<llvm::StringRef> names);
/// The same, where one must have elements.
List requiredList(Graph &graph, mlir::Operation *op, llvm::ArrayRef<llvm::StringRef> names);

/// The memory of an array, as a constant of bytes for a runtime kernel.
template <typename Array> Tensor constantBytes(Graph &graph, const Array &array) {
  return graph.constant(ElementType::U8, Dim(array.size() * sizeof(*array.data())),
                        llvm::ArrayRef(array.data(), array.size()));
}

/// Calls a runtime kernel whose result has the shape of its first input.
Tensor callOnElements(llvm::StringRef kernel, llvm::ArrayRef<Tensor> inputs, ElementType type);

/// The three inputs of a kernel that make up an rt::Dictionary. Of equal keys the last one counts.
Tensors dictionaryOf(Graph &graph, llvm::ArrayRef<llvm::StringRef> keys);
/// The position of each element of `x` in `keys`, or -1. NaN finds NaN.
Tensor positionsIn(List keys, const Tensor &x);
/// The inverse, which gives zero or the empty string for -1.
Tensor pick(List values, const Tensor &positions);

} // namespace nicolo
