// Operators that spread each element over a window: the transposes of Conv, MaxPool and im2col.
#include "ops/WindowAttributes.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

/// The windows of a ConvTranspose, where `output` is the size of its result.
Window spreadWindow(Builder &b, onnx::ConvTransposeOp op, const Tensor &x, const Tensor &w) {
  size_t rank = x.rank() - 2;
  WindowAttributes attributes = WindowAttributes::of(op);
  Window window = attributes.windowOf(w.shape().drop_front(2));
  Axes extra = perAxis("output_padding", op.getOutputPadding(), rank, 0);
  ArrayRef<int64_t> given = op.getOutputShape().value_or(ArrayRef<int64_t>());
  b.require(given.empty() || given.size() == rank || given.size() == rank + 2,
            "output_shape must have ", rank, " entries");
  for (size_t axis = 0; axis < rank; ++axis) {
    b.require(less(0, window.size[axis]), "a window cannot be ", window.size);
    Dim extent = x.dim(int64_t(axis) + 2);
    Dim full = (extent - 1) * window.strides[axis] + spanOf(window, axis) + extra[axis];
    Dim wanted = full - window.before[axis] - window.after[axis];
    if (!given.empty() || attributes.isSame()) {
      wanted = given.empty() ? extent * window.strides[axis] : given.take_back(rank)[axis];
      window.before[axis] = floorDiv(max(full - wanted, 0) + (op.getAutoPad() != "SAME_UPPER"), 2);
    }
    window.output.push_back(b.extent(wanted));
  }
  return window;
}

/// Adds each element of `parts`, which is [n, c, window..., windows...], to its place in `image`.
Tensor addWindows(const Tensor &image, const Tensor &parts, const Window &window) {
  Fn fn = parts.type() == ElementType::Bool ? Fn::BitOr : Fn::Add;
  return scatter(fn, image, parts.shape(), [&](const Dims &index) {
    ArrayRef<Dim> all = index;
    Dims place =
        join(all.take_front(2), window.source(all.take_back(window.rank()), all.drop_front(2)));
    return Update{Index(place.begin(), place.end()), parts.at(index)};
  });
}

struct TransposedConv {
  Builder &b;
  Tensor x, w, bias;
  int64_t groups;
  Window window;

  /// Each element's products with the filter, added where they land.
  Tensor byScatter() const {
    Dim inner = floorDiv(w.dim(0), groups), outputs = w.dim(1) * groups;
    Dims space(x.shape().drop_front(2)), shape = join(x.dim(0), outputs, window.output);
    Tensor filter = reshape(widen(w), {groups, inner, product(w.shape().drop_front())});
    Tensor columns = b.apply<onnx::MatMulOp>(
        {moveAxis(filter, 1, 2), reshape(widen(x), {x.dim(0), groups, inner, product(space)})})[0];
    Tensor start = bias ? expand(reshape(widen(bias), join(outputs, Dims(space.size(), 1))), shape)
                        : b.full(shape, 0, columns.type());
    return addWindows(start, reshape(columns, join(x.dim(0), outputs, window.size, space)), window);
  }

  /// A phase is the positions of the result that are equal modulo the stride. This says whether
  /// each is a convolution with a known part of the filter.
  bool hasPhases() const {
    return llvm::all_of(llvm::seq(window.rank()), [&](size_t axis) {
      return window.strides[axis] == 1 ||
             (window.dilations[axis] == 1 && window.size[axis].isConstant());
    });
  }

  Tensor byPhases() const {
    Tensor y = gatherPhases({});
    Dims shape{x.dim(0)};
    for (auto [axis, stride] : llvm::enumerate(window.strides))
      shape.push_back(steps(axis) * stride);
    y = reshape(y, join(shape, w.dim(1) * groups));
    for (auto [axis, stride] : llvm::enumerate(window.strides))
      y = slice(y, int64_t(axis) + 1, mod(window.before[axis], stride), window.output[axis]);
    return moveAxis(y, -1, 1);
  }

  /// Neighbouring phases of one axis that have the same number of taps.
  struct Run {
    int64_t first, count;
    Dim taps;
  };

  Dim skipped(size_t axis) const { return floorDiv(window.before[axis], window.strides[axis]); }
  Dim steps(size_t axis) const {
    Dim end = ceilDiv(window.before[axis] + window.output[axis], window.strides[axis]);
    return max(end, skipped(axis)) - skipped(axis);
  }

  /// [n, steps, phases, steps, phases..., groups, m], with only these runs of the first axes. The
  /// phases with a tap less stay apart, since a tap of 0 would make NaN of an infinity.
  Tensor gatherPhases(SmallVector<Run> runs) const {
    size_t axis = runs.size();
    if (axis == window.rank())
      return convolvePhases(runs);
    int64_t stride = window.strides[axis];
    int64_t longer = stride == 1 ? 0 : window.size[axis].constantTerm() % stride;
    Dim taps = floorDiv(window.size[axis], stride);
    Tensors parts;
    runs.emplace_back();
    for (const Run &run : {Run{0, longer, taps + 1}, Run{longer, stride - longer, taps}})
      if (run.count > 0) {
        runs.back() = run;
        parts.push_back(gatherPhases(runs));
      }
    return parts.size() == 1 ? parts[0] : concat(parts, 2 * int64_t(axis) + 2);
  }

  /// One convolution makes each of these phases as channels of its own.
  Tensor convolvePhases(ArrayRef<Run> runs) const {
    size_t rank = runs.size();
    Dims phases, taps, shape{x.dim(0)}, before(2, 0), after(2, 0);
    Axes order{0}, dilations;
    for (auto [axis, run] : llvm::enumerate(runs)) {
      phases.push_back(run.count);
      taps.push_back(run.taps);
      shape.append({steps(axis), run.count});
      order.append({int64_t(axis + 1), int64_t(rank + 2 + axis)});
      dilations.push_back(window.dilations[axis]);
      before.push_back((run.taps - 1) * dilations.back() - skipped(axis));
      after.push_back(skipped(axis) + steps(axis) - x.dim(int64_t(axis) + 2));
    }
    shape.append({groups, w.dim(1)});
    order.append({int64_t(rank + 1), int64_t(2 * rank + 2)});
    if (llvm::is_contained(taps, 0))
      return bias ? expand(reshape(widen(bias), {groups, w.dim(1)}), shape)
                  : b.full(shape, 0, arithmeticType(x.type()));

    Dim inner = floorDiv(w.dim(0), groups);
    Dims channels = join(Dim(groups), phases, w.dim(1));
    Tensor filter = b.compute(join(channels, inner, taps), [&](const Dims &index) {
      Dims source{index[0] * inner + index[rank + 2], index[rank + 1]};
      for (auto [axis, run] : llvm::enumerate(runs))
        source.push_back(run.first + index[axis + 1] +
                         (run.taps - 1 - index[rank + 3 + axis]) * window.strides[axis]);
      return w.at(source);
    });
    Tensor shifts = bias;
    if (bias)
      shifts = flatten(
          expand(reshape(bias, {groups, 1, w.dim(1)}), {groups, product(phases), w.dim(1)}));
    mlir::Builder make(b.context());
    Tensor y = b.apply<onnx::ConvOp>(
        {pad(x, before, after, 0), reshape(filter, join(product(channels), inner, taps)), shifts},
        {{"group", make.getI64IntegerAttr(groups)},
         {"dilations", make.getDenseI64ArrayAttr(dilations)}})[0];
    y = moveAxis(widen(y), 1, -1);
    return transpose(reshape(y, join(y.shape().drop_back(), channels)), order);
  }
};

} // namespace

Results convTranspose(Builder &b, onnx::ConvTransposeOp op) {
  Tensor x = b[op.getX()], w = b[op.getW()], bias = b[op.getB()];
  int64_t groups = op.getGroup();
  b.require(x.rank() >= 3 && w.rank() == x.rank() && groups > 0, "cannot convolve ", x, " with ",
            w);
  for (const Dim &fits : {equal(x.dim(1), w.dim(0)), equal(mod(w.dim(0), groups), 0)})
    b.require(fits, "cannot convolve ", x, " with ", w, " in ", groups, " groups");
  requireKernelShape(w, op.getKernelShape());
  if (bias)
    b.requireShape(bias, w.dim(1) * groups, "the bias");
  TransposedConv conv{b, x, w, bias, groups, spreadWindow(b, op, x, w)};
  return conv.hasPhases() ? conv.byPhases() : conv.byScatter();
}

Results col2Im(Builder &b, onnx::Col2ImOp op) {
  Tensor columns = b[op.getInput()];
  b.require(columns.rank() == 3, "the columns must have three axes, but are ", columns);
  Dims image = b.extents(b[op.getImageShape()]), block = b.extents(b[op.getBlockShape()]);
  Dims planes{columns.dim(0), b.extent(floorDiv(columns.dim(1), product(block)))};
  Tensor zeros = b.full(join(planes, image), 0, columns.type());
  Window window = slide(zeros, block, {op.getStrides(), op.getDilations(), op.getPads()});
  b.requireShape(columns, {planes[0], planes[1] * product(block), product(window.output)},
                 "the columns");
  Tensor parts = reshape(columns, join(planes, block, window.output));
  requireSupported(columns.type() != ElementType::String, "cannot add strings");
  return addWindows(zeros, parts, window);
}

Results maxUnpool(Builder &b, onnx::MaxUnpoolOp op) {
  Tensor x = b[op.getX()], indices = b[op.getI()];
  b.require(x.rank() >= 3, "cannot unpool ", x);
  b.requireShape(indices, x.shape(), "the indices");
  Axes size = perAxis("kernel_shape", op.getKernelShape(), x.rank() - 2, 1);
  Window window = WindowAttributes{op.getStrides(), std::nullopt, op.getPads()}.windowOf(
      Dims(size.begin(), size.end()));
  Dims shape(x.shape());
  for (auto [axis, extent] : llvm::enumerate(llvm::drop_begin(shape, 2)))
    extent = b.extent((extent - 1) * window.strides[axis] + size[axis] - window.before[axis] -
                      window.after[axis]);
  if (Tensor given = b[op.getOutputShape()]) {
    b.requireShape(given, Dim(x.rank()), "the output shape");
    shape = b.extents(given);
  }
  Tensor positions = checkedIndex(indices, product(shape));
  return reshape(
      scatter(Fn::Select, flatten(b.full(shape, 0, x.type())), x.shape(),
              [&](const Dims &index) { return Update{{positions.at(index)}, x.at(index)}; }),
      shape);
}

} // namespace nicolo::ops
