// Operators that read images at fractional positions, and the grids of such positions.
#include "core/Access.h"
#include "ops/Interpolation.h"
#include "ops/WindowAttributes.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo::ops {
namespace {

struct Sampler {
  StringRef mode = "linear", padding = "zeros";
  bool alignsCorners = false;

  /// The taps along one axis, all within it.
  Taps along(const Tensor &at, const Dim &extent) const {
    Taps taps = mode == "nearest"
                    ? Taps{unsqueeze(cast(clamp(round(at), -maxExtent, maxExtent), I64), 0),
                           at.graph().full(join(Dim(1), at.shape()), 1, at.type())}
                    : tapsAround(clamp(at, -maxExtent, maxExtent),
                                 mode == "cubic" ? std::optional(-0.75F) : std::nullopt);
    if (padding == "zeros")
      taps.weights = where(isWithin(taps.positions, extent), taps.weights, 0);
    if (padding == "reflection") {
      Dim period = 2 * (extent - alignsCorners);
      Tensor phase = (taps.positions % period + period) % period;
      taps.positions = min(phase, period - !alignsCorners - phase);
    }
    return {clamp(taps.positions, 0, extent - 1), taps.weights};
  }

  /// [n, c, space...] at one [n, points] of positions for each spatial axis: [n, c, points].
  Tensor sample(const Tensor &x, ArrayRef<Tensor> coordinates) const {
    Graph &graph = x.graph();
    Dims points(coordinates[0].shape());
    Dim area = product(x.shape().drop_front(2));
    graph.require(either(less(0, area), equal(product(points) * x.dim(1), 0)),
                  "cannot sample the empty ", x);
    Taps all = along(coordinates[0], x.dim(2));
    for (int64_t axis = 3; axis < x.rank(); ++axis) {
      Taps own = along(coordinates[axis - 2], x.dim(axis));
      Dims shape = join(all.positions.dim(0) * own.positions.dim(0), points);
      all = {reshape(unsqueeze(all.positions, 1) * x.dim(axis) + own.positions, shape),
             reshape(unsqueeze(all.weights, 1) * own.weights, shape)};
    }
    Tensor planes = reshape(x, {x.dim(0), x.dim(1), area});
    Dims shape{x.dim(0), x.dim(1), points[1], all.positions.dim(0)};
    // With the channels last, each tap is one load of them all, and not a gather for each.
    bool turns =
        x.dim(1).range().low >= 8 && 2 * nominal(ArrayRef(shape).drop_front(2)) >= nominal(area);
    if (turns) {
      planes = moveAxis(planes, 1, 2);
      if (auto view = planes.value().getDefiningOp<core::TransposeOp>())
        view->setAttr(storedAttribute, UnitAttr::get(graph.context()));
      std::swap(shape[1], shape[2]);
    }
    Tensor terms = graph.compute(shape, [&](const Dims &index) {
      Dims tap{index[3], index[0], index[turns ? 1 : 2]};
      Index source{index[0], index[1], index[2]};
      source[turns ? 1 : 2] = all.positions.at(tap);
      Tensor value = planes.at(source);
      Tensor weight = all.weights.at(tap);
      if (mode != "nearest")
        value = cast(value, weight.type()) * weight;
      // The edge stands in for the zeros beyond it, and may be infinite.
      return where(equal(weight, 0), graph.scalar(0, value.type()), value);
    });
    Tensor samples = squeeze(mode == "nearest" ? terms : sum(terms, 3), 3);
    return turns ? moveAxis(samples, 2, 1) : samples;
  }
};

} // namespace

Results gridSample(Builder &b, onnx::GridSampleOp op) {
  Tensor x = b[op.getX()], grid = b[op.getGrid()];
  Sampler sampler{op.getMode(), op.getPaddingMode(), op.getAlignCorners() != 0};
  requireSupported(llvm::is_contained({"nearest", "linear", "cubic"}, sampler.mode),
                   "there is no mode '", sampler.mode, "'");
  requireSupported(llvm::is_contained({"zeros", "border", "reflection"}, sampler.padding),
                   "there is no padding_mode '", sampler.padding, "'");
  b.require(x.rank() >= 3 && grid.rank() == x.rank(), "cannot sample ", x, " at ", grid);
  int64_t rank = x.rank() - 2;
  Dims output(grid.shape().slice(1, rank));
  b.requireShape(grid, join(x.dim(0), output, Dim(rank)), "the grid");
  grid = x.type() == F64 ? cast(grid, F64) : widen(grid);
  Tensors coordinates;
  for (int64_t axis : llvm::seq(rank)) {
    Tensor unit = reshape(slice(grid, -1, rank - 1 - axis, 1), {x.dim(0), product(output)}) + 1;
    Dim extent = x.dim(axis + 2);
    coordinates.push_back(sampler.alignsCorners ? unit * 0.5 * (extent - 1)
                                                : (unit * extent - 1) * 0.5);
  }
  return reshape(cast(sampler.sample(x, coordinates), arithmeticType(x.type())),
                 join(x.shape().take_front(2), output));
}

Results affineGrid(Builder &b, onnx::AffineGridOp op) {
  Tensor theta = widen(b[op.getTheta()]);
  Dims size = b.extents(b[op.getSize()]);
  b.require(size.size() == 4 || size.size() == 5, "a grid cannot have the size ", size);
  int64_t rank = std::ssize(size) - 2;
  b.requireShape(theta, {size[0], rank, rank + 1}, "theta");
  auto column = [&](int64_t place) {
    return reshape(slice(theta, 2, place, 1), join(size[0], Dims(rank, 1), Dim(rank)));
  };
  Tensor grid = column(rank);
  for (int64_t axis : llvm::seq(rank)) {
    Dim extent = size[axis + 2];
    Tensor doubled = cast(2 * b.iota(extent, axis + 1, rank + 2), theta.type());
    Tensor unit = op.getAlignCorners() ? doubled / max(extent - 1, 1) : (doubled + 1) / extent;
    grid = grid + (unit - 1) * column(rank - 1 - axis);
  }
  return grid;
}

/// Samples each tap of each window, and multiplies the filter by those columns.
Results deformConv(Builder &b, onnx::DeformConvOp op) {
  Tensor x = b[op.getX()], w = b[op.getW()], offsets = b[op.getOffset()];
  Tensor bias = b[op.getB()], mask = b[op.getMask()];
  int64_t groups = op.getGroup(), offsetGroups = op.getOffsetGroup(), rank = x.rank() - 2;
  Window window = slideFilter(x, w, groups, op.getKernelShape(),
                              WindowAttributes{op.getStrides(), op.getDilations(), op.getPads()});
  b.require(offsetGroups > 0 ? equal(mod(x.dim(1), offsetGroups), 0) : 0,
            "cannot divide the channels of ", x, " into ", offsetGroups, " offset groups");
  Dim batch = x.dim(0), taps = product(window.size), area = product(window.output);
  b.requireShape(offsets, join(batch, offsetGroups * taps * rank, window.output), "the offsets");

  Dim images = batch * offsetGroups;
  offsets = reshape(offsets, join(images, window.size, Dim(rank), window.output));
  Tensors coordinates;
  for (int64_t axis : llvm::seq(rank)) {
    Tensor at = b.compute(join(images, window.size, window.output), [&](const Dims &index) {
      ArrayRef<Dim> tap = ArrayRef(index).slice(1, rank), output = ArrayRef(index).take_back(rank);
      return offsets.at(join(index[0], tap, Dim(axis), output)) + window.source(output, tap)[axis];
    });
    coordinates.push_back(reshape(at, {images, taps * area}));
  }
  Tensor columns = Sampler().sample(
      reshape(x, join(images, floorDiv(x.dim(1), offsetGroups), x.shape().drop_front(2))),
      coordinates);
  if (mask) {
    b.requireShape(mask, join(batch, offsetGroups * taps, window.output), "the mask");
    columns = columns * reshape(mask, {images, 1, taps * area});
  }
  Dim depth = w.dim(1) * taps;
  Tensor y = b.matmul(reshape(widen(w), {groups, floorDiv(w.dim(0), groups), depth}),
                      reshape(columns, {batch, groups, depth, area}));
  y = reshape(y, join(batch, w.dim(0), window.output));
  if (!bias)
    return y;
  b.requireShape(bias, w.dim(0), "the bias");
  return y + reshape(bias, join(w.dim(0), Dims(rank, 1)));
}

} // namespace nicolo::ops
