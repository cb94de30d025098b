// Picks the tile of a Winograd convolution by a model of its cost, and transforms the filter.
#include "core/Access.h"
#include "core/Graph.h"
#include "core/Winograd.h"
#include "passes/Convolution.h"
#include "passes/Panels.h"

using namespace mlir;

namespace nicolo {
namespace {

/// Multiplies one axis of `x` by a matrix.
Tensor transformAxis(const Tensor &x, int64_t axis, const WinogradAxis::Matrix &matrix) {
  Graph &graph = x.graph();
  SmallVector<double> entries;
  for (const auto &row : matrix)
    entries.append(row);
  Tensor table = graph.constant<double>(ElementType::F64, {matrix.size(), x.dim(axis)}, entries);
  Dims shape(x.shape());
  shape[axis] = matrix.size();
  return graph.compute(shape, [&](Dims index) {
    Dim row = index[axis];
    Tensor total;
    for (size_t tap = 0; tap < matrix[0].size(); ++tap) {
      index[axis] = tap;
      Tensor term = table.at(Dims{row, tap}) * cast(x.at(index), ElementType::F64);
      total = total ? total + term : term;
    }
    return cast(total, ElementType::F32);
  });
}

/// `c` is the stride-1 form of `original`.
Tensor buildWinogradOp(const Convolution &c, const Convolution &original, ArrayRef<int64_t> points,
                       const Target &target) {
  Tensor transformed = packPanels(c.filter, 0, target);
  Axes tile;
  for (auto [axis, count] : llvm::enumerate(points)) {
    tile.push_back(count + 1 - c.window.size[axis].constantTerm());
    transformed =
        transformAxis(transformed, int64_t(axis) + 1, WinogradAxis(count, tile.back()).filter);
  }
  Tensor filter = packPanels(widen(original.filter), 0, target);
  return c.x.graph().emit<core::WinogradOp>(
      ElementType::F32, c.shape(), c.x.value(), filter.value(), transformed.value(),
      /*guard=*/Value(), ArrayRef(c.window.before), ArrayRef(tile),
      ArrayRef(original.window.strides), ArrayRef(original.window.dilations));
}

/// Costs are in vector multiply-adds for one image. A size that is not known is taken to be large
/// enough for the choice to matter.
class CostModel {
public:
  explicit CostModel(const Target &target) : target(target) {}

  double direct(const Convolution &c) const {
    double pixels = size(c, 0) * size(c, 1), steps = nominal(c.window.size) * nominal(c.inputs());
    return bounded(pixels * (steps + perTile), steps) * vectors(c.outputs());
  }

  /// The best numbers of points down and across, if Winograd beats `limit`.
  std::optional<Axes> winograd(const Convolution &c, double limit) const {
    std::optional<Axes> best;
    // Eight points would be faster along a row, but they double the error of a vocoder.
    for (int64_t high : {1, 4, 6})
      for (int64_t wide : {1, 4, 6}) {
        double tiles = tilesFor(c, 0, high) * tilesFor(c, 1, wide), points = double(high * wide);
        if (tiles == 0 || points == 1)
          continue;
        double inputs = nominal(c.inputs());
        double cost = bounded(tiles * points * (inputs + perTile + perTransform), points * inputs) *
                          vectors(c.outputs()) +
                      tiles * points * perTransform * vectors(c.inputs());
        if (cost < limit) {
          limit = cost;
          best = {high, wide};
        }
      }
    return best;
  }

private:
  static constexpr double perTile = 4, perTransform = 7;
  /// Reading a vector of weights from memory takes as long as this many multiply-adds.
  static constexpr double perWeight = 12;

  static double size(const Convolution &c, size_t axis) {
    return double(c.window.output[axis].constant().value_or(c.window.output[0] == 1 ? 960 : 48));
  }
  double vectors(const Dim &channels) const {
    return std::ceil(nominal(channels) / double(target.lanes()));
  }
  /// Arithmetic and memory traffic overlap, but not perfectly.
  static double bounded(double arithmetic, double weights) {
    return std::hypot(arithmetic, perWeight * weights);
  }

  static double tilesFor(const Convolution &c, size_t axis, int64_t points) {
    int64_t taps = c.window.size[axis].constantTerm(), outputs = points + 1 - taps;
    auto spacing = double(c.window.dilations[axis]);
    return (taps == 1) != (points == 1) || outputs < (taps == 1 ? 1 : 2)
               ? 0
               : spacing * std::ceil(size(c, axis) / spacing / double(outputs));
  }

  const Target &target;
};

/// The same convolution at stride 1, with the phases of each stride as further channels.
Convolution unstrided(const Convolution &c) {
  Graph &graph = c.x.graph();
  ArrayRef<int64_t> strides = c.window.strides;
  Dims taps{ceilDiv(c.window.size[0], strides[0]), ceilDiv(c.window.size[1], strides[1])};
  Dims extents{c.window.output[0] + taps[0] - 1, c.window.output[1] + taps[1] - 1};
  Dims phases{strides[0], strides[1], c.inputs()};
  Tensor x = graph.compute(join(c.x.dim(0), extents, phases), [&](const Dims &i) {
    return c.x.atOr(join(i[0], c.window.source({i[1], i[2]}, {i[3], i[4]}), i[5]), 0);
  });
  Tensor filter = graph.compute(join(taps, phases, c.outputs()), [&](const Dims &i) {
    return c.filter.atOr(Dims{i[0] * strides[0] + i[2], i[1] * strides[1] + i[3], i[4], i[5]}, 0);
  });
  return {reshape(x, join(c.x.dim(0), extents, product(phases))),
          reshape(filter, join(taps, product(phases), c.outputs())),
          {taps, {1, 1}, {1, 1}, {0, 0}, c.window.output},
          1};
}

} // namespace

Tensor tryWinograd(const Convolution &given, const Target &target) {
  Convolution c = given.planar();
  if (*llvm::max_element(c.window.strides) > (c.window.dilations == Axes{1, 1} ? 2 : 1))
    return {};
  CostModel model(target);
  Convolution original = c;
  double limit = 0.9 * model.direct(c);
  if (c.window.strides != Axes{1, 1}) {
    c = unstrided(c);
    limit *= 0.75; // for the copy
  }
  std::optional<Axes> points = nominal(c.inputs()) < 8 ? std::nullopt : model.winograd(c, limit);
  return points ? reshape(buildWinogradOp(c, original, *points, target), given.shape()) : Tensor();
}

} // namespace nicolo
