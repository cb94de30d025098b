// Picks the algorithm for each convolution, and packs its filter.
#include "core/Access.h"
#include "core/Graph.h"
#include "core/Windows.h"
#include "passes/Constants.h"
#include "passes/Convolution.h"
#include "passes/IntegerProducts.h"
#include "passes/Panels.h"

using namespace mlir;

namespace nicolo {
namespace {

/// Sizes beyond this would make a kernel's static scratch unreasonable.
constexpr int64_t mostDepthwiseSpan = 4096;

/// The windows are a view of the padded input, which the product reads in place.
Tensor direct(Convolution c, const Tensor &fill, Combine combine) {
  Graph &graph = c.x.graph();
  Window &window = c.window;
  size_t rank = window.rank();
  auto lastOf = [](ArrayRef<Dim> sizes) {
    return llvm::map_to_vector(sizes, [](auto &d) { return d - 1; });
  };
  Dims last = window.source(lastOf(window.output), lastOf(window.size)), padded(c.x.shape());
  for (size_t axis = 0; axis < rank; ++axis)
    padded[axis + 1] = max(last[axis] + 1, padded[axis + 1]) + window.before[axis];
  Tensor x = c.x;
  if (ArrayRef(padded) != x.shape())
    x = graph.emit<core::PadOp>(x.type(), padded, x.value(), fill.value(),
                                ArrayRef(join(Dim(0), window.before, Dim(0))));
  window.before.assign(rank, 0);

  Dim groups = c.groups;
  Tensor windows = graph.compute(
      join(groups, x.dim(0), window.output, window.size, c.inputs()), [&](const Dims &index) {
        ArrayRef<Dim> at = ArrayRef(index).drop_front(2);
        return x.at(join(index[1], window.source(at, at.drop_front(rank)),
                         index[0] * c.inputs() + index.back()));
      });
  Tensor grouped =
      reshape(c.filter, join(window.size, c.inputs(), groups, floorDiv(c.outputs(), groups)));
  return reshape(moveAxis(combine(windows, moveAxis(grouped, -2, 0), 1), 0, -2), c.shape());
}

Tensor depthwise(const Convolution &given, const Target &target) {
  Convolution c = given.planar();
  Tensor filter = packPanels(widen(c.filter), 0, target);
  Tensor result = c.x.graph().emit<core::DepthwiseOp>(
      ElementType::F32, c.shape(), c.x.value(), filter.value(), ArrayRef(c.window.before),
      ArrayRef(c.window.strides), ArrayRef(c.window.dilations));
  return reshape(result, given.shape());
}

/// Whether a depthwise filter is better run along the rows of an input that would otherwise have to
/// be transposed for it.
bool staysChannelsFirst(const Convolution &c) {
  auto view = c.x.value().getDefiningOp<core::TransposeOp>();
  return view && view.getOrder().end()[-2] == c.x.rank() - 1 && nominal(c.window.size) <= 9 &&
         c.window.strides.back() == 1 && nominal(c.window.output.back()) >= 16;
}

/// A few outputs leave most lanes idle. The taps of the last `axes` axes can fill them, as outputs
/// of their own at each input position, which each window then adds up.
Tensor tapsAsOutputs(const Convolution &c, size_t axes, Combine combine) {
  size_t rank = c.window.rank(), kept = rank - axes;
  Dims taps(ArrayRef(c.window.size).drop_front(kept));
  Convolution inner = c;
  for (size_t axis : llvm::seq(kept, rank)) {
    inner.window.size[axis] = 1;
    inner.window.before[axis] = 0;
    inner.window.output[axis] = c.x.dim(int64_t(axis) + 1);
  }
  inner.filter = reshape(moveAxis(c.filter, -2, int64_t(kept)),
                         join(inner.window.size, c.inputs(), product(taps) * c.outputs()));
  Tensor parts = direct(inner, c.x.graph().scalar(0, c.x.type()), combine);
  return c.x.graph().compute(c.shape(), [&](const Dims &index) {
    ArrayRef<Dim> at = ArrayRef(index).slice(1, rank);
    Tensor total;
    for (int64_t tap : llvm::seq(product(taps).constantTerm())) {
      Dims source = c.window.source(at, join(Dims(kept, 0), delinearize(tap, taps)));
      Tensor term =
          parts.atOr(join(index[0], at.take_front(kept), ArrayRef(source).drop_front(kept),
                          tap * c.outputs() + index.back()),
                     0);
      total = total ? total + term : term;
    }
    return total;
  });
}

/// The number of axes for tapsAsOutputs that costs the least, or 0 if plain products do.
size_t axesAsOutputs(const Convolution &c, const Target &target) {
  double steps = nominal(c.window.size) * nominal(c.inputs()), columns = nominal(c.outputs());
  double least = 0.6 * steps * std::ceil(columns / double(target.lanes()));
  size_t best = 0;
  constexpr double mostColumns = 64;
  for (size_t axis = c.window.rank(); axis-- > 0 && c.window.strides[axis] == 1;) {
    steps /= nominal(c.window.size[axis]);
    columns *= nominal(c.window.size[axis]);
    // Each term is stored, and later gathered.
    if (double cost = steps * std::ceil(columns / double(target.lanes())) + 6 * columns;
        cost < least && columns <= mostColumns) {
      least = cost;
      best = c.window.rank() - axis;
    }
  }
  return best;
}

} // namespace

Tensor packConv(Graph &graph, core::ConvOp op, Constants &constants, const Target &target) {
  Tensor filter = graph(op.getFilter());
  Convolution c{graph(op.getInput()),
                filter,
                {Dims(filter.shape().drop_back(2)), Axes(op.getStrides()), Axes(op.getDilations()),
                 Dims(op.getBefore()), Dims(shapeOf(op).drop_front().drop_back())},
                op.getGroups()};
  bool isPlanar = c.window.rank() <= 2 && typeOf(filter.value()).getStaticSize().value_or(0) > 0;
  if (std::optional<int64_t> outputs = c.outputs().constant();
      c.groups > 1 && c.inputs() == 1 && outputs > c.groups &&
      outputs < c.groups * target.lanes() && isFloat(c.x.type())) {
    // Several outputs for each channel are one each for as many copies of it.
    Dims spread = join(c.x.shape(), Dim(*outputs / c.groups));
    c.x = reshape(expand(unsqueeze(c.x, -1), spread), join(c.x.shape().drop_back(), c.outputs()));
    c.groups = *outputs;
  }
  bool isCompact = isPlanar && nominal(c.window.size) *
                                       double(*llvm::max_element(c.window.dilations)) *
                                       double(*llvm::max_element(c.window.strides)) <=
                                   mostDepthwiseSpan;
  bool keepsChannels = c.groups > 1 && c.outputs() == c.inputs() * c.groups;
  if (keepsChannels && c.inputs() == 1) {
    // The operands of an integer convolution are centred bytes, whose short sums f32 holds exactly.
    ElementType type = elementOf(op);
    if (!isCompact || staysChannelsFirst(c) ||
        (type == ElementType::I32 && nominal(c.window.size) > 256))
      return convolve(c.x, filter, c.window, c.groups);
    if (type == ElementType::I32)
      c = {cast(c.x, ElementType::F32), cast(filter, ElementType::F32), c.window, c.groups};
    return cast(depthwise(c, target), type);
  }
  auto apply = [&](const Tensor &x, const Tensor &weights, const Tensor &fill, Combine combine) {
    return direct({x, weights, c.window, c.groups}, fill, combine);
  };
  if (Tensor exact = multiplyIntegers({c.x, filter, 0, c.groups, apply}, constants, target))
    return exact;
  if (c.x.type() == ElementType::I32)
    return convolve(c.x, filter, c.window, c.groups);
  // A product would leave lanes idle, or have very short sums, on groups that fit a vector.
  if (keepsChannels && isCompact && target.lanes() % c.inputs().constantTerm() == 0)
    return depthwise(c, target);
  auto multiply = [&](const Tensor &lhs, const Tensor &rhs, int64_t batchRank) {
    return packedProduct(lhs, rhs, batchRank, target, constants.contains(op.getFilter()));
  };
  if (c.groups == 1 && typeOf(filter.value()).getStaticSize().value_or(0) > 0) {
    // A filter of one plane keeps its lanes busy along the rows.
    if (c.inputs() == 1 && c.outputs() == 1)
      return convolve(c.x, filter, c.window, 1);
    if (size_t axes = axesAsOutputs(c, target))
      return tapsAsOutputs(c, axes, multiply);
  }
  if (isPlanar && c.groups == 1 && c.x.dim(-1).isConstant() && constants.contains(op.getFilter()))
    if (Tensor result = tryWinograd(c, target))
      return result;
  return direct(c, graph.scalar(0, c.x.type()), multiply);
}

} // namespace nicolo
