// The QLinear operators that are no products: each dequantises, runs a float operator, and
// quantises again.
#include "ops/NodeOptions.h"
#include "ops/Quantization.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

Tensor real(Builder &b, Value x, Value scale, Value zeroPoint) {
  return dequantize(b[x], perTensor(b[scale]), perTensor(b[zeroPoint]));
}

Tensor quantized(Builder &b, const Tensor &x, Value scale, Value zeroPoint, Value like) {
  return quantizeSteps(x / perTensor(b[scale]), perTensor(b[zeroPoint]), b[like].type());
}

template <typename Op> Tensor binary(Builder &b, Op op, Fn fn) {
  Tensor result = map(fn, {real(b, op.getA(), op.getAScale(), op.getAZeroPoint()),
                           real(b, op.getB(), op.getBScale(), op.getBZeroPoint())});
  return quantized(b, result, op.getCScale(), op.getCZeroPoint(), op.getA());
}

template <typename Op>
Tensor unary(Builder &b, Op op, llvm::function_ref<Tensor(const Tensor &)> function) {
  Tensor result = function(real(b, op.getX(), op.getXScale(), op.getXZeroPoint()));
  return quantized(b, result, op.getYScale(), op.getYZeroPoint(), op.getX());
}

template <typename Plain, typename Op>
Tensor pooled(Builder &b, Op op, ArrayRef<NamedAttribute> attributes = {}) {
  int64_t channels = op.getChannelsLast() ? -1 : 1;
  return unary(b, op, [&](const Tensor &x) {
    return moveAxis(b.apply<Plain>(moveAxis(x, channels, 1), attributes)[0], 1, channels);
  });
}

} // namespace

Results qLinearAdd(Builder &b, onnx::MicrosoftQLinearAddOp op) { return binary(b, op, Fn::Add); }
Results qLinearMul(Builder &b, onnx::MicrosoftQLinearMulOp op) { return binary(b, op, Fn::Mul); }

Results qLinearSigmoid(Builder &b, onnx::MicrosoftQLinearSigmoidOp op) {
  return unary(b, op, [](const Tensor &x) { return sigmoid(x); });
}

Results qLinearLeakyRelu(Builder &b, onnx::MicrosoftQLinearLeakyReluOp op) {
  return unary(b, op, [&](const Tensor &x) {
    return b.apply<onnx::LeakyReluOp>(x, attributesOf(op, {"alpha"}))[0];
  });
}

Results qLinearSoftmax(Builder &b, onnx::MicrosoftQLinearSoftmaxOp op) {
  return unary(b, op, [&](const Tensor &x) {
    if (op.getOpset() >= 13)
      return b.apply<onnx::SoftmaxOp>(x, attributesOf(op, {"axis"}))[0];
    int64_t axis = x.axis(op.getAxis());
    Tensor rows = reshape(x, join(x.shape().take_front(axis), product(x.shape().drop_front(axis))));
    return reshape(b.apply<onnx::SoftmaxOp>(rows)[0], x.shape());
  });
}

Results qLinearAveragePool(Builder &b, onnx::MicrosoftQLinearAveragePoolOp op) {
  return pooled<onnx::AveragePoolOp>(b, op,
                                     attributesOf(op, {"auto_pad", "ceil_mode", "count_include_pad",
                                                       "kernel_shape", "pads", "strides"}));
}

Results qLinearGlobalAveragePool(Builder &b, onnx::MicrosoftQLinearGlobalAveragePoolOp op) {
  return pooled<onnx::GlobalAveragePoolOp>(b, op);
}

Results qLinearReduceMean(Builder &b, onnx::MicrosoftQLinearReduceMeanOp op) {
  Tensor x = real(b, op.getData(), op.getDataScale(), op.getDataZeroPoint());
  Tensor result =
      b.apply<onnx::ReduceMeanOp>({x, b.vector(op.getAxes())}, attributesOf(op, {"keepdims"}))[0];
  return quantized(b, result, op.getReducedScale(), op.getReducedZeroPoint(), op.getData());
}

Results qLinearWhere(Builder &b, onnx::MicrosoftQLinearWhereOp op) {
  Tensor result =
      where(b[op.getCondition()], real(b, op.getX(), op.getXScale(), op.getXZeroPoint()),
            real(b, op.getY(), op.getYScale(), op.getYZeroPoint()));
  return quantized(b, result, op.getZScale(), op.getZZeroPoint(), op.getX());
}

Results qLinearConcat(Builder &b, onnx::MicrosoftQLinearConcatOp op) {
  OperandRange inputs = op.getInputs();
  b.require(inputs.size() % 3 == 0, "each input needs a scale and a zero point");
  Tensors parts;
  for (size_t at = 0; at < inputs.size(); at += 3)
    parts.push_back(quantized(b, real(b, inputs[at], inputs[at + 1], inputs[at + 2]),
                              op.getYScale(), op.getYZeroPoint(), op.getYZeroPoint()));
  return concat(parts, op.getAxis());
}

} // namespace nicolo::ops
