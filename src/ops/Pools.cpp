// Pooling.
#include "core/Access.h"
#include "core/Evaluate.h"
#include "core/Quantized.h"
#include "ops/Quantization.h"
#include "ops/WindowAttributes.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

template <typename Op> Window windowOf(Op op, const Tensor &x) {
  WindowAttributes attributes = WindowAttributes::of(op);
  attributes.ceilMode = op.getCeilMode();
  attributes.allowsPartialWindow = true;
  Axes size = perAxis("kernel_shape", op.getKernelShape(), op.getKernelShape().size(), 1);
  return slide(x, Dims(size.begin(), size.end()), attributes);
}

/// Reduces what `term` gives for each position in each window. It gets the index of the output
/// and the index into `x`, which may lie in the padding.
Tensor pooled(Fn fn, const Tensor &x, const Window &window,
              llvm::function_ref<Tensor(const Dims &output, const Dims &source)> term) {
  size_t rank = window.rank();
  Dims shape = join(x.shape().take_front(2), window.output, window.size);
  Tensor terms = x.graph().compute(shape, [&](const Dims &index) {
    ArrayRef<Dim> all = index;
    return term(Dims(all.drop_back(rank)),
                join(all.take_front(2), window.source(all.drop_front(2), all.take_back(rank))));
  });
  Axes taps = llvm::to_vector(llvm::seq<int64_t>(2 + rank, 2 + 2 * rank));
  return squeeze(reduce(fn, terms, taps), taps);
}

/// How many positions of each window lie within the input, or within its padding too. A dilated
/// window may have none, and counts as 1 so that its average is 0.
Tensor windowSizes(Builder &b, const Tensor &x, const Window &window, bool countsPadding) {
  return b.compute(join(Dims(2, 1), window.output), [&](const Dims &index) {
    Dims starts = window.source(ArrayRef(index).drop_front(2), Dims(window.rank(), 0));
    Dim count = 1;
    for (auto [axis, start] : llvm::enumerate(starts)) {
      Dim end = x.dim(int64_t(axis) + 2) + (countsPadding ? window.after[axis] : 0);
      auto tapsBelow = [&](const Dim &limit) {
        return clamp(ceilDiv(limit - start, window.dilations[axis]), 0, window.size[axis]);
      };
      count *= tapsBelow(end) - (countsPadding ? 0 : tapsBelow(0));
    }
    return b.scalar(max(count, 1), arithmeticType(x.type()));
  });
}

Axes spatialAxes(const Tensor &x) {
  x.graph().require(x.rank() >= 2, "cannot pool ", x, ", which has no channels");
  return llvm::to_vector(llvm::seq<int64_t>(2, x.rank()));
}

Tensor raised(const Tensor &x, int64_t p) {
  return p == 1 ? abs(x) : p == 2 ? x * x : pow(abs(x), p);
}
Tensor rooted(const Tensor &x, int64_t p) {
  return p == 1 ? x : p == 2 ? sqrt(x) : pow(x, 1.0 / double(p));
}

Operand lowestOf(const Tensor &x) {
  return isFloat(x.type()) ? Operand(-INFINITY) : lowestInteger(x.type());
}

/// Reduces each window of `x` itself. Large windows that overlap go one axis at a time.
Tensor reducedWindows(Fn fn, Tensor x, const Window &window, const Operand &padding) {
  auto pool = [&](const Window &part) {
    return pooled(fn, x, part, [&](auto &, const Dims &source) { return x.atOr(source, padding); });
  };
  size_t rank = window.rank();
  if (nominal(window.size) <= 9 * nominal(Dims(window.strides.begin(), window.strides.end())))
    return pool(window);
  for (size_t axis = 0; axis < rank; ++axis) {
    Window line{Dims(rank, 1), Axes(rank, 1), window.dilations, Dims(rank, 0),
                Dims(x.shape().drop_front(2))};
    line.size[axis] = window.size[axis];
    line.strides[axis] = window.strides[axis];
    line.before[axis] = window.before[axis];
    line.output[axis] = window.output[axis];
    x = pool(line);
  }
  return x;
}

Tensor peaksOf(const Tensor &x, const Window &window) {
  return reducedWindows(Fn::Max, x, window, lowestOf(x));
}

/// Whether no window can lie in the padding alone.
bool alwaysMeetsInput(const Window &window) {
  return llvm::all_of(llvm::seq(window.rank()), [&](size_t axis) {
    return window.dilations[axis] == 1 &&
           less(window.before[axis] + window.after[axis], window.size[axis]) == 1;
  });
}

} // namespace

Results maxPool(Builder &b, onnx::MaxPoolOp op) {
  Tensor x = b[op.getX()];
  Window window = windowOf(op, x);
  Tensor peaks = peaksOf(x, window);
  if (!isWanted(op.getIndices()))
    return peaks;

  // The first position in reading order that holds the peak, as an offset into all of x.
  Tensor offsets = reshape(b.iota(x.size()), x.shape());
  Tensor first = pooled(Fn::Min, x, window, [&](const Dims &output, const Dims &source) {
    Tensor value = x.atOr(source, lowestOf(x));
    return where(equal(value, peaks.at(output)) | isNan(value), offsets.atOr(source, INT64_MAX),
                 INT64_MAX);
  });
  if (op.getStorageOrder() == 0)
    return {peaks, first};
  Tensor plane = first - first % product(x.shape().drop_front(2)), within = b.scalar(0);
  for (int64_t axis = x.rank() - 1; axis >= 2; first = first / x.dim(axis--))
    within = within * x.dim(axis) + first % x.dim(axis);
  return {peaks, plane + within};
}

/// Pools dequantised data while it still has 8 bits.
Results tunedMaxPool(Builder &b, onnx::MaxPoolOp op) {
  Window window = windowOf(op, b[op.getX()]);
  std::optional<Quantized> x = Quantized::match(b[op.getX()]);
  if (!x || isWanted(op.getIndices()) || x->zero.rank() > 0 ||
      !(splatValue(x->scale.value()) > 0.0) || !alwaysMeetsInput(window))
    return maxPool(b, op);
  return dequantize(peaksOf(x->data, window), x->scale, x->zero);
}

Results averagePool(Builder &b, onnx::AveragePoolOp op) {
  Tensor x = b[op.getX()];
  Window window = windowOf(op, x);
  return reducedWindows(Fn::Add, x, window, 0) / windowSizes(b, x, window, op.getCountIncludePad());
}

Results lpPool(Builder &b, onnx::LpPoolOp op) {
  Tensor x = b[op.getX()];
  auto term = [&](auto &, const Dims &source) { return raised(x.atOr(source, 0), op.getP()); };
  return rooted(pooled(Fn::Add, x, windowOf(op, x), term), op.getP());
}

Results globalMaxPool(Builder &b, onnx::GlobalMaxPoolOp op) {
  return reduce(Fn::Max, b[op.getX()], spatialAxes(b[op.getX()]));
}

Results globalAveragePool(Builder &b, onnx::GlobalAveragePoolOp op) {
  return mean(b[op.getX()], spatialAxes(b[op.getX()]));
}

Results globalLpPool(Builder &b, onnx::GlobalLpPoolOp op) {
  Tensor x = b[op.getX()];
  return rooted(sum(raised(x, op.getP()), spatialAxes(x)), op.getP());
}

} // namespace nicolo::ops
