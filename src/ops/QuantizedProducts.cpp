// Products of 8-bit tensors. Every one is MatMulInteger or ConvInteger, which are exact, and then
// a change of scale.
#include "ops/NodeOptions.h"
#include "ops/Quantization.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo::ops {
namespace {

/// A scale or zero point of a matrix, which may vary along any axis but the `summed` one.
Tensor perLine(const Tensor &parameter, const Tensor &matrix, int64_t summed) {
  if (!parameter || matrix.rank() < 2)
    return perTensor(parameter);
  if (parameter.rank() < 2)
    return perSlice(parameter, matrix, summed == -1 ? -2 : -1);
  Dims shape(matrix.shape());
  shape[matrix.axis(summed)] = 1;
  return expand(parameter, shape);
}

Tensor perRow(const Tensor &parameter, const Tensor &left) { return perLine(parameter, left, -1); }
Tensor perColumn(const Tensor &parameter, const Tensor &right) {
  return perLine(parameter, right, -2);
}

/// `sums` times `scale`, plus `bias` if there is one. Neither may widen the result.
Tensor rescaled(const Tensor &sums, const Tensor &scale, const Tensor &bias = {}) {
  auto fitted = [&](const Tensor &x) {
    return x.size() == 1 ? perTensor(x) : expand(x, sums.shape());
  };
  Tensor real = cast(sums, F32) * fitted(scale);
  return bias ? real + fitted(bias) : real;
}

Tensor requantized(const Tensor &sums, const Tensor &scale, const Tensor &outputScale,
                   const Tensor &zeroPoint, ElementType type) {
  return quantizeSteps(rescaled(sums, scale / perTensor(outputScale)), perTensor(zeroPoint), type);
}

template <typename Op> Tensor quantizedConv(Builder &b, Op op, const Tensor &x) {
  Tensor w = b[op.getW()], bias = b[op.getB()], zeroPoint = b[op.getYZeroPoint()];
  Tensor sums = b.apply<onnx::ConvIntegerOp>({x, w, b[op.getXZeroPoint()], b[op.getWZeroPoint()]},
                                             convolutionAttributes(op))[0];
  if (bias) {
    b.requireShape(bias, w.dim(0), "the bias");
    sums = sums + perSlice(bias, sums, 1);
  }
  Tensor scale = perTensor(b[op.getXScale()]) * perSlice(b[op.getWScale()], sums, 1);
  return requantized(sums, scale, b[op.getYScale()], zeroPoint, zeroPoint.type());
}

} // namespace

Results matMulInteger(Builder &b, onnx::MatMulIntegerOp op) {
  Tensor x = b[op.getA()], y = b[op.getB()];
  return b.matmul(centred(x, perRow(b[op.getAZeroPoint()], x)),
                  centred(y, perColumn(b[op.getBZeroPoint()], y)));
}

Results qLinearMatMul(Builder &b, onnx::QLinearMatMulOp op) {
  Tensor x = b[op.getA()], y = b[op.getB()], zeroPoint = b[op.getYZeroPoint()];
  Tensor xZero = b[op.getAZeroPoint()], yZero = b[op.getBZeroPoint()];
  Tensor sums = isFloat(x.type()) || isFloat(y.type())
                    ? b.matmul(cast(centred(x, perRow(xZero, x)), F32),
                               cast(centred(y, perColumn(yZero, y)), F32))
                    : b.apply<onnx::MatMulIntegerOp>({x, y, xZero, yZero})[0];
  Tensor scale = perRow(b[op.getAScale()], x) * perColumn(b[op.getBScale()], y);
  if (scale.rank() > 0 && std::min(x.rank(), y.rank()) == 1) // the product lacks that axis
    scale = squeeze(scale, x.rank() == 1 ? -2 : -1);
  return requantized(sums, scale, b[op.getYScale()], zeroPoint, zeroPoint.type());
}

Results qLinearConv(Builder &b, onnx::QLinearConvOp op) {
  return quantizedConv(b, op, b[op.getX()]);
}

Results microsoftQLinearConv(Builder &b, onnx::MicrosoftQLinearConvOp op) {
  if (!op.getChannelsLast())
    return quantizedConv(b, op, b[op.getX()]);
  return moveAxis(quantizedConv(b, op, moveAxis(b[op.getX()], -1, 1)), 1, -1);
}

Results matMulIntegerToFloat(Builder &b, onnx::MicrosoftMatMulIntegerToFloatOp op) {
  Tensor sums = b.apply<onnx::MatMulIntegerOp>(
      {b[op.getA()], b[op.getB()], b[op.getAZeroPoint()], b[op.getBZeroPoint()]})[0];
  // Both scales broadcast to the product, as they did in the Mul that this operator replaces.
  return rescaled(sums, b[op.getAScale()] * b[op.getBScale()], b[op.getBias()]);
}

Results dynamicQuantizeMatMul(Builder &b, onnx::MicrosoftDynamicQuantizeMatMulOp op) {
  Tensors x = b.apply<onnx::DynamicQuantizeLinearOp>(b[op.getA()]);
  return b.apply<onnx::MicrosoftMatMulIntegerToFloatOp>(
      {x[0], b[op.getB()], x[1], b[op.getBScale()], x[2], b[op.getBZeroPoint()], b[op.getBias()]});
}

Results qGemm(Builder &b, onnx::MicrosoftQGemmOp op) {
  Tensor x = b[op.getA()], y = b[op.getB()], bias = b[op.getC()];
  b.require(x.rank() == 2 && y.rank() == 2, "QGemm takes matrices, not ", x, " and ", y);
  Tensor sums = b.apply<onnx::MatMulIntegerOp>(
      {op.getTransA() ? moveAxis(x, 0, 1) : x, op.getTransB() ? moveAxis(y, 0, 1) : y,
       perTensor(b[op.getAZeroPoint()]), b[op.getBZeroPoint()]})[0];
  if (bias)
    sums = sums + expand(bias, sums.shape());
  Tensor scale = perTensor(b[op.getAScale()]) * op.getAlpha() * b[op.getBScale()];
  Tensor outputScale = b[op.getYScale()], zeroPoint = b[op.getYZeroPoint()];
  requireSupported(bool(outputScale) == bool(zeroPoint), "y_scale and y_zero_point go together");
  return outputScale ? requantized(sums, scale, outputScale, zeroPoint, zeroPoint.type())
                     : rescaled(sums, scale);
}

} // namespace nicolo::ops
