// The tensor functions that move elements without changing them.
#include "core/Graph.h"
#include "core/Indexing.h"
#include "core/Symbols.h"

using namespace mlir;

namespace nicolo {
namespace {

/// No model needs more, and every index expression grows with the rank.
constexpr size_t mostAxes = 32;

Tensor reshapeUnchecked(const Tensor &x, ArrayRef<Dim> shape) {
  if (shape.size() > mostAxes)
    Graph::fail("a tensor may have at most ", mostAxes, " axes, not ", shape.size());
  Value input = x.value();
  if (auto inner = input.getDefiningOp<core::ReshapeOp>(); inner && shapeOf(input) != shape)
    input = inner.getInput();
  if (shapeOf(input) == shape)
    return x.graph()(input);
  return x.graph().emit<core::ReshapeOp>(x.type(), shape, input);
}

/// What two extents that fit broadcast to, if `b` is a multiple of `a`: then it is not 1 alone.
/// Neither is `a`, if it has that factor already.
std::optional<Dim> broadcastMultiple(const Dim &a, const Dim &b) {
  std::optional<Dim> factor = a.range().low >= 0 ? exactDiv(b, a) : std::nullopt;
  if (!factor || factor->range().low < 0)
    return std::nullopt;
  return exactDiv(a, *factor) ? a : b;
}

} // namespace

Tensor reshape(const Tensor &x, ArrayRef<Dim> shape) {
  // The product wraps, so an overflowing shape needs a check of its own.
  Dim size = x.size(), remaining = size;
  if (size != product(shape)) {
    Dim isEmpty = 0;
    for (const Dim &extent : shape) {
      remaining = floorDiv(remaining, extent);
      isEmpty = either(isEmpty, equal(extent, 0));
    }
    for (const Dim &fits : {equal(size, product(shape)), either(less(0, remaining), isEmpty)})
      x.graph().require(fits, "cannot reshape ", x, " to ", shape);
  }
  return reshapeUnchecked(x, shape);
}

Tensor flatten(const Tensor &x) { return reshapeUnchecked(x, x.size()); }

Tensor unsqueeze(const Tensor &x, ArrayRef<int64_t> axes) {
  Dims shape(x.shape());
  for (int64_t axis : normalizeAxes(axes, x.rank() + int64_t(axes.size())))
    shape.insert(shape.begin() + axis, 1);
  return reshapeUnchecked(x, shape);
}

Tensor squeeze(const Tensor &x, ArrayRef<int64_t> axes) {
  Axes sorted = normalizeAxes(axes, x.rank());
  for (int64_t axis : sorted)
    x.graph().require(equal(x.dim(axis), 1), "cannot squeeze axis ", axis, " of ", x);
  Dims shape(x.shape());
  for (int64_t axis : llvm::reverse(sorted))
    shape.erase(shape.begin() + axis);
  return reshapeUnchecked(x, shape);
}

Tensor withRank(const Tensor &x, int64_t rank) {
  x.graph().require(x.rank() <= rank, "cannot broadcast ", x, " to rank ", rank);
  Dims shape(rank - x.rank(), 1);
  llvm::append_range(shape, x.shape());
  return reshapeUnchecked(x, shape);
}

Tensor transpose(const Tensor &x, ArrayRef<int64_t> order) {
  x.graph().require(std::ranges::is_permutation(order, llvm::to_vector(llvm::seq(x.rank()))),
                    "cannot transpose ", x, " by ", Dims(order.begin(), order.end()));
  Value input = x.value();
  Dims shape = permute(shapeOf(input), order);
  Axes combined(order);
  if (auto inner = input.getDefiningOp<core::TransposeOp>()) {
    input = inner.getInput();
    for (int64_t &axis : combined)
      axis = inner.getOrder()[axis];
  }
  auto moved = llvm::filter_to_vector(combined, [&](int64_t a) { return shapeOf(input)[a] != 1; });
  if (std::is_sorted(moved.begin(), moved.end()))
    return reshapeUnchecked(x.graph()(input), shape);
  return x.graph().emit<core::TransposeOp>(x.type(), shape, input, ArrayRef(combined));
}

Tensor moveAxis(const Tensor &x, int64_t from, int64_t to) {
  Axes order = llvm::to_vector(llvm::seq(x.rank()));
  order.erase(order.begin() + x.axis(from));
  order.insert(order.begin() + x.axis(to), x.axis(from));
  return transpose(x, order);
}

Dims broadcastShape(Graph &graph, ArrayRef<Dim> a, ArrayRef<Dim> b) {
  Dims shape(a.size() < b.size() ? b : a);
  for (auto [result, first, second] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(a), llvm::reverse(b))) {
    Dim x = graph.resolve(first), y = graph.resolve(second), joined = broadcast(x, y);
    bool isSet = joined.atom() && joined.atom()->kind == AtomKind::Broadcast;
    // A set that already holds the other side was checked when it was made.
    if (x != y && !(isSet && (joined == x || joined == y)))
      graph.require(either(equal(x, y), either(equal(x, 1), equal(y, 1))), "cannot broadcast ", a,
                    " with ", b);
    if (isSet)
      joined = broadcastMultiple(x, y).value_or(broadcastMultiple(y, x).value_or(joined));
    result = graph.resolve(joined);
  }
  return shape;
}

Tensor expand(const Tensor &x, ArrayRef<Dim> shape) {
  Graph &graph = x.graph();
  Tensor input = withRank(x, int64_t(shape.size()));
  for (auto [own, full] : llvm::zip(Dims(input.shape()), shape))
    if (!full.atom() || full.atom()->kind != AtomKind::Broadcast || broadcast(own, full) != full)
      graph.require(either(equal(own, full), equal(own, 1)), "cannot broadcast ", x, " to ", shape);
  Dims resolved = llvm::map_to_vector<4>(shape, [&](const Dim &d) { return graph.resolve(d); });
  if (input.shape() == ArrayRef(resolved))
    return input;
  return graph.emit<core::ExpandOp>(x.type(), resolved, input.value());
}

Tensor slice(const Tensor &x, int64_t axis, const Dim &start, const Dim &count, const Dim &step) {
  axis = x.axis(axis);
  if (start == 0 && step == 1 && count == x.dim(axis))
    return x;
  Dims shape(x.shape()), starts(x.rank(), 0), steps(x.rank(), 1);
  shape[axis] = count;
  starts[axis] = start;
  steps[axis] = step;
  return x.graph().emit<core::SliceOp>(x.type(), shape, x.value(), ArrayRef(starts),
                                       ArrayRef(steps));
}

Tensor pad(const Tensor &x, ArrayRef<Dim> before, ArrayRef<Dim> after, const Operand &fill) {
  Graph &graph = x.graph();
  auto isZero = [](const Dim &amount) { return amount == 0; };
  if (llvm::all_of(before, isZero) && llvm::all_of(after, isZero))
    return x;
  // Larger amounts could wrap round to a plausible extent.
  for (const Dim &amount : llvm::concat<const Dim>(before, after))
    if (amount.isConstant() || amount.contains(AtomKind::Value))
      graph.require(both(lessEqual(-maxExtent, amount), lessEqual(amount, maxExtent)),
                    "cannot pad by ", amount);
  Dims shape(x.shape());
  for (auto [extent, first, last] : llvm::zip_equal(shape, before, after))
    extent = graph.extent(extent + first + last);
  Value scalar = reshape(graph.scalar(fill, x.type()), {}).value();
  return graph.emit<core::PadOp>(x.type(), shape, x.value(), scalar, before);
}

Tensor concat(ArrayRef<Tensor> parts, int64_t axis) {
  const Tensor &first = parts.front();
  Graph &graph = first.graph();
  axis = first.axis(axis);
  for (const Tensor &part : parts) {
    Dim fits = part.rank() == first.rank() && part.type() == first.type();
    graph.require(fits, "cannot concatenate ", first, " and ", part);
    for (int64_t other : llvm::seq(first.rank()))
      if (other != axis)
        graph.require(equal(first.dim(other), part.dim(other)), "cannot concatenate ", first,
                      " and ", part, " along axis ", axis);
  }
  SmallVector<Value> inputs;
  Dims extents;
  for (const Tensor &part : parts)
    if (part.dim(axis) != 0) {
      inputs.push_back(part.value());
      extents.push_back(part.dim(axis));
    }
  if (inputs.size() <= 1)
    return inputs.empty() ? first : graph(inputs[0]);
  Dims shape(first.shape()), offsets = computePrefixSums(graph, extents);
  shape[axis] = offsets.pop_back_val();
  if (!hasLongSum(extents))
    return graph.emit<core::ConcatOp>(first.type(), shape, inputs, axis);
  auto op = graph.create<core::ConcatOp>(graph.tensorType(first.type(), shape), inputs, axis);
  op->setAttr(concatOffsetsAttribute, graph.attribute(offsets));
  return graph(op);
}

Tensor take(const Tensor &x, const Tensor &positions, int64_t axis) {
  axis = x.axis(axis);
  Tensor checked = checkedIndex(positions, x.dim(axis));
  x.graph().require(either(less(0, x.dim(axis)), equal(positions.size(), 0)),
                    "cannot take elements from the empty axis ", axis, " of ", x);
  if (std::optional<Axes> only =
          positions.rank() == 0 ? Graph::constantIntegers(checked) : std::nullopt)
    return squeeze(slice(x, axis, only->front(), 1), axis);
  Dims shape(x.shape().take_front(axis));
  llvm::append_range(shape, positions.shape());
  llvm::append_range(shape, x.shape().drop_front(axis + 1));
  return x.graph().compute(shape, [&](const Dims &index) {
    const Dim *own = index.begin() + axis, *rest = own + positions.rank();
    Index source(index.begin(), own);
    source.push_back(checked.at(Dims(own, rest)));
    source.append(rest, index.end());
    return x.at(source);
  });
}

} // namespace nicolo
