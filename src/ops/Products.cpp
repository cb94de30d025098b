// Matrix products.
#include "ops/Builder.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

using Multiply = Tensor (*)(const Tensor &, const Tensor &);

/// NumPy's matmul, round a product of [..., m, k] and [..., k, n] of one rank.
Tensor multiplied(Builder &b, onnx::MatMulOp op, Multiply multiply) {
  Tensor x = b[op.getA()], y = b[op.getB()];
  b.require(x.rank() > 0 && y.rank() > 0, "cannot multiply ", x, " by ", y);
  b.require(equal(x.dim(-1), y.dim(y.rank() == 1 ? 0 : -2)), "cannot multiply ", x, " by ", y);
  int64_t rank = std::max<int64_t>({x.rank(), y.rank(), 2});
  Tensor result = multiply(withRank(x, rank), withRank(y.rank() == 1 ? unsqueeze(y, 1) : y, rank));
  Axes added;
  if (x.rank() == 1)
    added.push_back(-2);
  if (y.rank() == 1)
    added.push_back(-1);
  return squeeze(result, added);
}

Tensor packable(const Tensor &x, const Tensor &y) {
  if (y.dim(-1) == 1 || x.size() == 0 || y.size() == 0) // a panel would be all padding
    return contract(x, y);
  // Trailing batch axes along which the right operand is the same are only more rows.
  ArrayRef<Dim> own = y.shape().drop_back(2);
  Dims batch = broadcastShape(x.graph(), x.shape().drop_back(2), own);
  while (!own.empty() && own.back() == 1)
    own = own.drop_back();
  ArrayRef<Dim> matrix = y.shape().take_back(2);
  Tensor right =
      expand(reshape(y, join(own, matrix)), join(ArrayRef(batch).take_front(own.size()), matrix));
  Tensor left = expand(widen(x), join(batch, x.shape().take_back(2)));
  return x.graph().emit<core::MatMulOp>(left.type(), join(left.shape().drop_back(), right.dim(-1)),
                                        left.value(), right.value());
}

} // namespace

Results matMul(Builder &b, onnx::MatMulOp op) { return multiplied(b, op, contract); }
Results tunedMatMul(Builder &b, onnx::MatMulOp op) { return multiplied(b, op, packable); }

Results gemm(Builder &b, onnx::GemmOp op) {
  Tensor x = b[op.getA()], y = b[op.getB()], bias = b[op.getC()];
  b.require(y.rank() == 2, "B must be a matrix, not ", y);
  auto scaled = [](const Tensor &t, float factor) {
    if (factor == 1)
      return t;
    return isFloat(t.type()) ? t * factor : cast(cast(t, ElementType::F64) * factor, t.type());
  };
  Tensor result = b.matmul(op.getTransA() && x.rank() > 1 ? moveAxis(x, -2, -1) : x,
                           op.getTransB() ? moveAxis(y, 0, 1) : y);
  result = scaled(result, op.getAlpha());
  if (!bias || op.getBeta() == 0)
    return result;
  expand(bias, result.shape()); // checks that the bias does not widen the result
  return result + scaled(bias, op.getBeta());
}

Results groupedMatMul(Builder &b, onnx::GroupedMatMulOp op) {
  Tensor x = b[op.getInput()], weights = b[op.getWeights()], groups = b[op.getGroupIndices()];
  b.require(x.rank() == 2 && weights.rank() == 3, "cannot multiply ", x, " by ", weights);
  if (op.getTransB())
    weights = moveAxis(weights, 1, 2);
  b.require(equal(x.dim(1), weights.dim(1)), "cannot multiply ", x, " by ", weights);
  b.requireShape(groups, {x.dim(0), groups.dim(-1)}, "group_indices");
  Tensor result = squeeze(contract(unsqueeze(x, {1, 2}), take(weights, groups, 0)), 2);
  Tensor bias = b[op.getBias()];
  if (!bias)
    return result;
  b.requireShape(bias, {weights.dim(0), weights.dim(2)}, "the bias");
  return result + take(bias, groups, 0);
}

} // namespace nicolo::ops
