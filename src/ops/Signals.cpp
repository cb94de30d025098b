// Fourier transforms and the mel scale.
#include "ops/Axes.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo::ops {
namespace {

void requireSignal(Builder &b, const Tensor &x) {
  b.require(x.rank() >= 2 ? either(equal(x.dim(-1), 1), equal(x.dim(-1), 2)) : 0,
            "a signal's last axis must hold 1 or 2 numbers, unlike that of ", x);
}

/// The first `bins` frequencies of each row of [outer, inner, length, 1 or 2]. A spectrum is
/// worked out in f64, since its weak bins matter beside strong ones once it is taken as a
/// logarithm. The way back to a signal needs no more than the signal's own precision.
Tensor transformed(Builder &b, const Tensor &rows, const Dim &bins, bool isSpectrum = true) {
  b.require(less(0, rows.dim(2)), "cannot transform a signal of length 0");
  Tensor wide = widen(rows);
  return b.call("fourier", {wide, b.scalar(bins), b.scalar(isSpectrum)},
                b.tensorType(wide.type(), {rows.dim(0), rows.dim(1), bins, 2}))[0];
}

Dim binCount(const Dim &length, bool isOneSided) {
  return isOneSided ? floorDiv(length, 2) + 1 : length;
}

} // namespace

Results dft(Builder &b, onnx::DFTOp op) {
  Tensor x = b[op.getInput()];
  requireSignal(b, x);
  Dim given = op.getAxis() ? b.dim(b[op.getAxis()]) : -2;
  AxisList axis(b, given, x.rank());
  b.require(1 - axis.contains(x.rank() - 1), "the last axis holds no signal");
  Dims outer(x.shape().drop_back()), parts = axis.around(join(outer, Dim(1)));
  Tensor rows = moveAxis(reshape(x, join(parts, x.dim(-1))), 1, 2);

  bool isInverse = op.getInverse(), givesReal = isInverse && op.getOnesided();
  Dim length = b.extent(op.getDftLength() ? b.dim(b[op.getDftLength()])
                        : givesReal       ? 2 * (parts[1] - 1)
                                          : parts[1]);
  // The inverse is the transform of the conjugate, conjugated and scaled.
  Tensor signal = b.compute({parts[0], parts[2], length, x.dim(-1)}, [&](Dims index) {
    Dim isMirrored = givesReal ? less(length, 2 * index[2]) : 0;
    index[2] = select(isMirrored, length - index[2], index[2]);
    Tensor part = rows.atOr(index, 0);
    return isInverse ? part * (1 - 2 * index[3] * (1 - isMirrored)) : part;
  });
  Tensor y = transformed(b, signal, binCount(length, op.getOnesided() && !isInverse), !isInverse);
  if (isInverse)
    y = (givesReal ? slice(y, 3, 0, 1) : y * cast(b.vector(ArrayRef({1.0F, -1.0F})), y.type())) /
        length;
  Dims shape = axis.spread(y.dim(2), join(outer, y.dim(3)));
  for (Dim &extent : shape)
    extent = b.extent(extent);
  return reshape(moveAxis(y, 2, 1), shape);
}

Results stft(Builder &b, onnx::STFTOp op) {
  Tensor x = b[op.getSignal()], window = b[op.getWindow()];
  b.require(x.rank() == 2 || x.rank() == 3, "the signal must have three axes, but is ", x);
  x = x.rank() == 2 ? unsqueeze(x, 2) : x; // as PyTorch exports a real one
  requireSignal(b, x);
  Dim step = b.extent(b.dim(b[op.getFrameStep()]));
  Dim length = op.getFrameLength() ? b.extent(b.dim(b[op.getFrameLength()]))
               : window            ? window.size()
                                   : x.dim(1);
  b.require(less(0, step), "the frame step cannot be 0");
  b.require(lessEqual(length, x.dim(1)), "a frame of ", length, " is longer than the signal ", x);
  Dim count = b.extent(floorDiv(x.dim(1) - length, step) + 1);
  Tensor frames = b.compute({x.dim(0), count, length, x.dim(2)}, [&](const Dims &index) {
    return x.at(Dims{index[0], index[1] * step + index[2], index[3]});
  });
  if (window) {
    b.requireShape(window, length, "the window");
    frames = frames * unsqueeze(window, 1);
  }
  return transformed(b, frames, binCount(length, op.getOnesided()));
}

Results melWeightMatrix(Builder &b, onnx::MelWeightMatrixOp op) {
  Dim bands = b.extent(b.dim(b[op.getNumMelBins()]));
  Dim length = b.extent(b.dim(b[op.getDftLength()]));
  auto number = [&](Value given) { return cast(reshape(b[given], {}), F64); };
  Tensor rate = number(op.getSampleRate()), lowest = number(op.getLowerEdgeHertz()),
         highest = number(op.getUpperEdgeHertz());
  b.require(b.dim((rate > 0) & (lowest >= 0) & (lowest <= highest)),
            "the sample rate must be positive, and the edges in order from 0 up");
  // The edges of the triangles lie evenly on the mel scale, whose constant factor cancels.
  Tensor low = log1p(lowest / 700), step = (log1p(highest / 700) - low) / (bands + 2);
  Tensor edges =
      floor(700 * expm1(low + cast(b.iota(bands + 2), F64) * step) * (length + 1) / rate);
  // All that follows is whole numbers, and one division.
  ElementType type = elementTypeFromOnnx(op.getOutputDatatype()), exact = type == F64 ? F64 : F32;
  auto edge = [&](int64_t first) { return slice(cast(edges, exact), 0, first, bands); };
  Tensor left = edge(0), peak = edge(1), right = edge(2),
         bin = cast(b.iota(binCount(length, true), 0, 2), exact);
  Tensor foot = where(bin < peak, left, right), slope = (bin - foot) / (peak - foot);
  return cast(where(equal(bin, peak), 1, where((bin > left) & (bin < right), slope, 0)), type);
}

} // namespace nicolo::ops
