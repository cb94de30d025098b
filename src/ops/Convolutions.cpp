// Convolutions. They run channels-last, between transposes that later cancel.
#include "ops/Quantization.h"
#include "ops/WindowAttributes.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

using Convolve = Tensor (*)(const Tensor &, const Tensor &, const Window &, int64_t);

template <typename Op>
Tensor convolved(Op op, const Tensor &x, const Tensor &w, const Tensor &bias, Convolve convolve) {
  int64_t groups = op.getGroup();
  Window window = slideFilter(x, w, groups, op.getKernelShape(), WindowAttributes::of(op));
  Tensor result = convolve(moveAxis(x, 1, -1), moveAxis(moveAxis(w, 1, -1), 0, -1), window, groups);
  if (bias) {
    x.graph().requireShape(bias, w.dim(0), "the bias");
    result = result + bias;
  }
  return moveAxis(result, -1, 1);
}

Tensor convolved(Builder &b, onnx::ConvOp op, Convolve convolve) {
  return convolved(op, b[op.getX()], b[op.getW()], b[op.getB()], convolve);
}

Tensor convolved(Builder &b, onnx::ConvIntegerOp op, Convolve convolve) {
  Tensor x = centred(b[op.getX()], perTensor(b[op.getXZeroPoint()])), w = b[op.getW()];
  return convolved(op, x, centred(w, perSlice(b[op.getWZeroPoint()], w, 0)), {}, convolve);
}

Tensor packable(const Tensor &x, const Tensor &filter, const Window &window, int64_t groups) {
  if (x.size() == 0 || filter.size() == 0 || product(window.output) == 0) // nothing to pack
    return convolve(x, filter, window, groups);
  return x.graph().emit<core::ConvOp>(arithmeticType(x.type()),
                                      join(x.dim(0), window.output, filter.dim(-1)),
                                      widen(x).value(), filter.value(), ArrayRef(window.before),
                                      ArrayRef(window.strides), ArrayRef(window.dilations), groups);
}

} // namespace

Results conv(Builder &b, onnx::ConvOp op) { return convolved(b, op, convolve); }
Results tunedConv(Builder &b, onnx::ConvOp op) { return convolved(b, op, packable); }

Results convInteger(Builder &b, onnx::ConvIntegerOp op) { return convolved(b, op, convolve); }
Results tunedConvInteger(Builder &b, onnx::ConvIntegerOp op) { return convolved(b, op, packable); }

} // namespace nicolo::ops
