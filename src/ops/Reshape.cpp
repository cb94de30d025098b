// Reshape, in whose target shape 0 copies the input's extent and -1 stands for the remainder.
#include "core/Symbols.h"
#include "ops/Regions.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

/// Returns sets of expressions such that, if `entry` is 0, all those of one set are 0.
SmallVector<Dims> findZeroCases(const Dim &entry) {
  auto isNonNegative = [](const Term &term) { return term.value().range().low >= 0; };
  if (entry.constantTerm() != 0 || !llvm::all_of(entry.terms(), isNonNegative))
    return {{entry}};
  if (entry.terms().size() > 1)
    return {llvm::map_to_vector<4>(entry.terms(), std::mem_fn(&Term::value))};
  SmallVector<Dims> cases;
  const Term &term = entry.terms().front();
  for (auto [index, factor] : llvm::enumerate(term.factors)) {
    if (factor->kind != AtomKind::Broadcast)
      cases.push_back({term.factor(index)});
    else
      for (const Dim &member : factor->operands)
        cases.append(member.isConstant() ? SmallVector<Dims>() : findZeroCases(member));
  }
  return cases;
}

Dim substituteZeros(Dim value, ArrayRef<Dim> zeros) {
  for (const Dim &zero : zeros)
    if (zero.atom())
      value = value.substitute(zero, 0);
  return value;
}

/// Whether copying `axis` keeps the element count only if yet another size is 0 or happens to fit.
bool needsCoincidence(const Tensor &x, ArrayRef<Dim> target, int64_t axis, ArrayRef<Dim> zeros) {
  Dim count = 1;
  for (auto [index, given] : llvm::enumerate(target)) {
    Dim entry = substituteZeros(x.graph().resolve(given), zeros);
    if (equal(entry, -1) != 0)
      return false;
    bool isCopied = int64_t(index) == axis || (entry == 0 && int64_t(index) < x.rank());
    count *= isCopied ? substituteZeros(x.dim(int64_t(index)), zeros) : entry;
  }
  return count != substituteZeros(x.size(), zeros);
}

/// Whether a convolution or matrix product is among the nearest nodes that depend on `op`.
bool feedsProduct(Operation *op) {
  constexpr size_t maxNodeCount = 64;
  llvm::SetVector<Operation *> nodes;
  nodes.insert(op);
  for (size_t index = 0; index < std::min(nodes.size(), maxNodeCount); ++index) {
    if (isa<onnx::ConvOp, onnx::ConvTransposeOp, onnx::ConvIntegerOp, onnx::QLinearConvOp,
            onnx::MatMulOp, onnx::MatMulIntegerOp, onnx::QLinearMatMulOp, onnx::GemmOp>(
            nodes[index]))
      return true;
    nodes.insert_range(nodes[index]->getUsers());
  }
  return false;
}

/// Whether the entry of `target` at `axis`, which is computed from sizes, can be used as it is. A
/// selection between it and the input's extent would keep every later shape from simplifying. That
/// is avoided if the two are 0 together, or if the model fails anyway after copying the extent, as
/// transformers do. Before a product, whose speed is at stake, a coincidence is excluded too.
bool excludeCopy(Builder &b, Operation *op, const Tensor &x, ArrayRef<Dim> target, int64_t axis) {
  Dim entry = b.resolve(target[axis]), inputExtent = x.dim(axis);
  Dim isNotCopied = either(1 - equal(entry, 0), equal(inputExtent, 0));
  if (b.resolve(isNotCopied) == 1)
    return true;
  std::string reason;
  for (const Dims &zeros : findZeroCases(entry)) {
    Dim condition = 1 - equal(substituteZeros(inputExtent, zeros), 0);
    for (const Dim &zero : zeros)
      condition = both(condition, equal(zero, 0));
    condition = b.resolve(condition);
    if (condition == 0)
      continue;
    if (needsCoincidence(x, target, axis, zeros) && feedsProduct(op)) {
      reason = "; set allowzero to keep the 0";
      continue;
    }
    std::optional<std::string> failure =
        b.regions->findFailure(op, condition, [&] { b.assume(equal(entry, 0)); });
    if (!failure)
      return false;
    reason = ", which fails at " + *failure;
  }
  if (!reason.empty())
    b.require(isNotCopied, "a computed size of 0 copies axis ", axis, " of ", x, reason);
  return true;
}

/// Returns the extent that the entry of `target` at `axis` stands for, where 0 copies the input's.
Dim copyIfZero(Builder &b, Operation *op, const Tensor &x, ArrayRef<Dim> target, int64_t axis) {
  Dim entry = b.resolve(target[axis]);
  if (axis >= x.rank()) {
    b.require(1 - equal(entry, 0), "the shape has a 0 at axis ", axis, ", which ", x,
              " does not have");
    return entry;
  }
  bool isComputedSize = !entry.isConstant() && !entry.contains(AtomKind::Value);
  if (isComputedSize && excludeCopy(b, op, x, target, axis))
    return entry;
  Dim isZero = b.resolve(equal(entry, 0));
  if (isZero.isConstant())
    return isZero == 1 ? x.dim(axis) : entry;
  // A symbol keeps the selections of consecutive Reshapes from multiplying.
  Dim selected = entry + isZero * x.dim(axis);
  return entry.range().low >= 0 ? defineExtentSymbol(b, selected) : selected;
}

} // namespace

Results reshape(Builder &b, onnx::ReshapeOp op) {
  Tensor x = b[op.getData()];
  Dims given = b.dims(b[op.getShape()]), shape = given;
  Dim known = 1, inferred = 0;
  for (auto [axis, entry] : llvm::enumerate(shape)) {
    Dim isInferred = equal(entry, -1);
    inferred += isInferred;
    if (!op.getAllowzero())
      entry = copyIfZero(b, op, x, given, int64_t(axis));
    entry = b.extent(select(isInferred, 1, entry));
    known *= entry;
  }
  b.require(lessEqual(inferred, 1), "the shape ", given, " has more than one -1");
  Dim rest = floorDiv(x.size(), known);
  for (auto [entry, extent] : llvm::zip(given, shape))
    if (Dim isInferred = equal(entry, -1); isInferred != 0)
      extent = b.extent(select(isInferred, rest, extent));
  return reshape(x, shape);
}

} // namespace nicolo::ops
