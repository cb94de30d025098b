// Rewrites products of centred or dequantised tensors as products of their bytes.
#include "passes/IntegerProducts.h"

#include "core/Access.h"
#include "core/Evaluate.h"
#include "core/Graph.h"
#include "core/Indexing.h"
#include "core/Quantized.h"
#include "core/Windows.h"
#include "passes/Constants.h"
#include "passes/Panels.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {
namespace {

/// A sum of this many products of centred bytes cannot overflow an i32.
constexpr int64_t mostExactSteps = INT32_MAX / (255 * 255);

/// The types of the left and right operands of the target's multiply-add.
std::pair<ElementType, ElementType> operandTypes(const Target &target) {
  switch (target.integers) {
  case Target::Integers::Vnni: return {U8, I8};
  case Target::Integers::Sdot: return {I8, I8};
  default: return {I16, I16};
  }
}

void convert(Quantized &x, ElementType type) {
  if (type == I16) {
    x.data = cast(cast(x.data, I32) - x.zero, I16);
    x.zero = x.data.graph().scalar(0, I32);
  } else if (type != x.data.type()) {
    x.data = bitcast(bitcast(x.data, U8) ^ 128, type);
    x.zero = x.zero + (type == U8 ? 128 : -128);
  }
}

/// Pads `axis` with zero points to a whole number of words.
Tensor fillWords(const Tensor &data, const Tensor &zero, int64_t axis) {
  int64_t perWord = 4 / byteWidth(data.type());
  if (mod(data.dim(axis), perWord) == 0)
    return data;
  Dims shape(data.shape());
  shape[data.axis(axis)] = ceilDiv(data.dim(axis), perWord) * perWord;
  Tensor fill = zero.rank() == 0 ? zero : expand(zero, shape);
  return data.graph().compute(shape, [&](const Dims &index) {
    return data.atOr(index, fill.rank() == 0 ? fill : fill.at(index));
  });
}

Tensor fillGroups(const Quantized &x, int64_t groups, const Dim &channels) {
  if (groups == 1)
    return fillWords(x.data, x.zero, -1);
  ArrayRef<Dim> pixels = x.data.shape().drop_back();
  Tensor filled = fillWords(reshape(x.data, join(pixels, Dim(groups), channels)), x.zero, -1);
  return reshape(filled, join(pixels, groups * filled.dim(-1)));
}

/// Whether no zero point or scale changes within a sum.
bool isConstantAlongSums(const Contraction &c, const Quantized &left, const Quantized &right) {
  auto isScalar = [](const Tensor &x) { return !x || x.rank() == 0; };
  auto byRow = [&](const Tensor &x) { return isScalar(x) || (!c.groups && x.dim(-1) == 1); };
  auto byColumn = [&](const Tensor &x) {
    return isScalar(x) || product(x.shape().drop_front(c.batchRank).drop_back()) == 1;
  };
  return byRow(left.zero) && byRow(left.scale) && byColumn(right.zero) && byColumn(right.scale);
}

Dims resultShape(const Tensor &lhs, const Tensor &rhs, int64_t batchRank) {
  return join(lhs.shape().drop_back(rhs.rank() - batchRank - 1), rhs.dim(-1));
}

Tensor rowSums(const Tensor &lhs, const Tensor &rhs, int64_t batchRank) {
  Dims shape = resultShape(lhs, rhs, batchRank);
  Axes summed = llvm::to_vector(llvm::seq(int64_t(shape.size()) - 1, lhs.rank()));
  return expand(reshape(sum(cast(lhs, I32), summed), join(ArrayRef(shape).drop_back(), Dim(1))),
                shape);
}

} // namespace

Tensor multiplyIntegers(const Contraction &c, Constants &constants, const Target &target) {
  Dim steps = product(c.right.shape().drop_front(c.batchRank).drop_back());
  // Floats do not wrap, and a float product of two activations may become part of an attention.
  if (c.left.type() != I32 &&
      (steps.range().high > mostExactSteps || !constants.contains(c.right.value())))
    return {};
  std::optional<Quantized> right = Quantized::match(c.right);
  std::optional<Quantized> left = right ? Quantized::match(c.left) : std::nullopt;
  if (steps == 0 || !left || !isConstantAlongSums(c, *left, *right))
    return {};

  auto [leftType, rightType] = operandTypes(target);
  convert(*left, leftType);
  convert(*right, rightType);
  Tensor a = fillGroups(*left, c.groups.value_or(1), c.right.dim(-2)),
         b = fillWords(right->data, right->zero, -2), fill = cast(left->zero, leftType);
  Tensor sums = c.apply(a, b, fill, [&](const Tensor &lhs, const Tensor &rhs, int64_t batchRank) {
    return lhs.graph().emit<core::ProductOp>(
        I32, resultShape(lhs, rhs, batchRank), lhs.value(),
        packPanels(packWords(rhs, -2), batchRank, target).value(), batchRank);
  });
  auto overColumns = [&](const Tensor &x) {
    return x.rank() == 0 ? x
                         : reshape(x, join(x.shape().take_front(c.batchRank),
                                           Dims(sums.rank() - c.batchRank - 1, 1), x.dim(-1)));
  };
  // The sum of (a - za)(b - zb) is that of a b, less za times that of b - zb and zb times that of
  // a.
  if (splatValue(left->zero.value()) != 0.0) {
    Axes summed = llvm::to_vector(llvm::seq(c.batchRank, b.rank() - 1));
    sums = sums - left->zero * overColumns(sum(cast(b, I32) - right->zero, summed));
  }
  if (splatValue(right->zero.value()) != 0.0)
    sums = sums - overColumns(right->zero) * c.apply(a, b, fill, rowSums);
  return left->scale ? cast(sums, F32) * (left->scale * overColumns(right->scale)) : sums;
}

} // namespace nicolo
