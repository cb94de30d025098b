// Activation functions, and the softmax family.
#include "ops/Builder.h"

#include <numbers>

using namespace mlir;

namespace nicolo::ops {
namespace {

/// log(exp(x) + 1) would overflow.
Tensor stableSoftplus(const Tensor &x) { return max(x, 0) + log1p(exp(-abs(x))); }

} // namespace

Results relu(Builder &b, onnx::ReluOp op) { return max(b[op.getX()], 0); }
Results softplus(Builder &b, onnx::SoftplusOp op) { return stableSoftplus(b[op.getX()]); }

Results leakyRelu(Builder &b, onnx::LeakyReluOp op) {
  Tensor x = b[op.getX()];
  return where(x < 0, x * op.getAlpha(), x);
}

Results pRelu(Builder &b, onnx::PReluOp op) {
  Tensor x = b[op.getX()];
  return where(x < 0, x * b[op.getSlope()], x);
}

Results thresholdedRelu(Builder &b, onnx::ThresholdedReluOp op) {
  Tensor x = b[op.getX()];
  return where(x > op.getAlpha(), x, 0);
}

Results elu(Builder &b, onnx::EluOp op) {
  Tensor x = b[op.getX()];
  return where(x < 0, expm1(x) * op.getAlpha(), x);
}

Results selu(Builder &b, onnx::SeluOp op) {
  Tensor x = b[op.getX()];
  return where(x > 0, x, expm1(x) * op.getAlpha()) * op.getGamma();
}

Results celu(Builder &b, onnx::CeluOp op) {
  Tensor x = b[op.getX()];
  return max(x, 0) + min(expm1(x / op.getAlpha()) * op.getAlpha(), 0);
}

Results hardSigmoid(Builder &b, onnx::HardSigmoidOp op) {
  return clamp(b[op.getX()] * op.getAlpha() + op.getBeta(), 0, 1);
}

Results hardSwish(Builder &b, onnx::HardSwishOp op) {
  Tensor x = b[op.getX()];
  return x * clamp(x * (1.0 / 6) + 0.5, 0, 1);
}

Results swish(Builder &b, onnx::SwishOp op) {
  Tensor x = b[op.getX()];
  return x * sigmoid(x * op.getAlpha());
}

Results mish(Builder &b, onnx::MishOp op) {
  Tensor x = b[op.getX()];
  return x * tanh(stableSoftplus(x));
}

Results softsign(Builder &b, onnx::SoftsignOp op) {
  Tensor x = b[op.getInput()];
  return x / (1 + abs(x));
}

Results shrink(Builder &b, onnx::ShrinkOp op) {
  Tensor given = b[op.getInput()],
         x = isFloat(given.type()) ? given : cast(given, ElementType::F64);
  return cast(
      where(x < -op.getLambd(), x + op.getBias(), where(x > op.getLambd(), x - op.getBias(), 0)),
      given.type());
}

Results gelu(Builder &b, onnx::GeluOp op) {
  Tensor x = b[op.getX()];
  StringRef form = op.getApproximate();
  requireSupported(form == "none" || form == "tanh", "there is no approximation '", form, "'");
  if (form == "none")
    return x * 0.5 * (1 + erf(x * (1 / std::numbers::sqrt2)));
  // (1 + tanh(u)) / 2 is sigmoid(2u).
  return x * sigmoid(x * (1 + x * x * 0.044715) * std::sqrt(8 / std::numbers::pi));
}

Results geGLU(Builder &b, onnx::GeGLUOp op) {
  Tensor gate = b[op.getA()], value = b[op.getB()];
  b.requireShape(value, gate.shape(), "B");
  NamedAttribute form("approximate", StringAttr::get(b.context(), op.getApproximate()));
  return b.apply<onnx::GeluOp>({gate}, form)[0] * value;
}

Results softmax(Builder &b, onnx::SoftmaxOp op) {
  Tensor input = b[op.getInput()], powers = exp(input - reduce(Fn::Max, input, op.getAxis()));
  return powers * (1 / sum(powers, op.getAxis()));
}

Results logSoftmax(Builder &b, onnx::LogSoftmaxOp op) {
  Tensor x = b[op.getInput()], peak = reduce(Fn::Max, x, op.getAxis());
  // Beside the peak's own 1, the other terms of a confident row would round away. The differences
  // and the comparisons are written unlike, so that they are not merged and stored.
  Tensor below = x - peak, others = sum(where(below < 0, exp(below), 0), op.getAxis());
  Tensor ties = sum(where(x < peak, 0, b.scalar(1, others.type())), op.getAxis()) - 1;
  return x + -peak - log1p(others + ties);
}

Results hardmax(Builder &b, onnx::HardmaxOp op) {
  Tensor x = b[op.getInput()];
  int64_t axis = x.axis(op.getAxis());
  Tensor positions = b.iota(x.dim(axis), axis, x.rank());
  Tensor first =
      reduce(Fn::Min, where(equal(x, reduce(Fn::Max, x, axis)), positions, INT64_MAX), axis);
  return cast(equal(positions, first), x.type());
}

} // namespace nicolo::ops
