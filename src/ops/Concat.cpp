// Concat, which as in ONNX Runtime ignores the other extents of an operand that is empty along the
// axis. A Loop without iterations gives such an operand.
#include "core/Symbols.h"
#include "ops/Regions.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

/// Returns an operand that is certainly not empty along `axis`, or null.
const Tensor *findNonEmptyOperand(Builder &b, Operation *op, ArrayRef<Tensor> parts, int64_t axis) {
  for (const Tensor &part : parts)
    if (b.resolve(equal(part.dim(axis), 0)) == 0)
      return &part;
  // The new tokens after a decoder's cache usually cannot be empty.
  const Tensor &last = parts.back();
  Dim isEmpty = b.resolve(equal(last.dim(axis), 0));
  std::optional<std::string> failure =
      isEmpty == 1 ? std::nullopt : b.regions->findFailure(op, isEmpty);
  if (!failure)
    return nullptr;
  b.require(1 - isEmpty, "the operand ", last, " is empty, which fails at ", *failure);
  return &last;
}

/// Returns the extent along `otherAxis` of the non-empty operands, or else of the first operand.
Dim selectExtent(Builder &b, ArrayRef<Tensor> parts, int64_t axis, int64_t otherAxis) {
  constexpr int64_t maxAtomCount = 16;
  Dim extent = 0, hasElements = 0;
  for (const Tensor &part : parts) {
    // A decoder broadcasts each layer's selection with this extent. As a symbol, it has the same
    // form in every layer, so that the layers share their kernels.
    if (Dim own = part.dim(otherAxis); own.atom() && own.atom()->kind == AtomKind::Broadcast)
      b.scope.equalities[own] = defineExtentSymbol(b, own);
    Dim isUsed = less(0, part.dim(axis));
    extent = limitComplexity(b, max(extent, isUsed * part.dim(otherAxis)), maxAtomCount);
    hasElements = limitComplexity(b, max(hasElements, isUsed), maxAtomCount);
  }
  return defineExtentSymbol(b, select(less(0, hasElements), extent, parts[0].dim(otherAxis)));
}

} // namespace

Results concat(Builder &b, onnx::ConcatOp op) {
  Tensors parts = b[op.getInputs()];
  Tensor first = parts.front();
  int64_t axis = first.axis(op.getAxis());
  for (const Tensor &part : parts)
    b.require(part.rank() == first.rank(), "cannot concatenate ", first, " and ", part);
  Axes differingAxes;
  for (int64_t other : llvm::seq(first.rank()))
    if (other != axis && llvm::any_of(parts, [&](const Tensor &part) {
          return part.dim(other) != first.dim(other);
        }))
      differingAxes.push_back(other);
  if (differingAxes.empty())
    return concat(parts, axis);

  const Tensor *nonEmpty = findNonEmptyOperand(b, op, parts, axis);
  const Tensor &reference = nonEmpty ? *nonEmpty : first;
  Dims shape(reference.shape());
  for (int64_t other : differingAxes) {
    if (!nonEmpty)
      shape[other] = selectExtent(b, parts, axis, other);
    for (const Tensor &part : parts)
      b.require(either(equal(part.dim(axis), 0), equal(part.dim(other), shape[other])),
                "cannot concatenate ", part, " along axis ", axis,
                " with an operand whose extent along axis ", other, " is ", shape[other]);
  }
  for (Dim &extent : shape)
    extent = b.resolve(extent);
  for (Tensor &part : parts) {
    shape[axis] = part.dim(axis);
    if (part.shape() != ArrayRef(shape))
      part = b.emit<core::AssumeOp>(part.type(), shape, part.value());
  }
  return concat(parts, axis);
}

} // namespace nicolo::ops
