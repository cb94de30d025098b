// Operators that read or write at positions which another tensor gives.
#include "core/Access.h"
#include "core/Evaluate.h"
#include "core/ShapeError.h"
#include "ops/Builder.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo::ops {
namespace {

Tensor positionsIn(const Tensor &x, int64_t axis, const Tensor &given) {
  x.graph().require(either(less(0, x.dim(axis)), equal(given.size(), 0)),
                    "cannot index the empty axis ", axis, " of ", x);
  return checkedIndex(given, x.dim(axis));
}

/// Positions along one axis of `x`, as GatherElements and ScatterElements take them.
class ElementIndices {
public:
  ElementIndices(const Tensor &x, const Tensor &indices, int64_t given) : axis(x.axis(given)) {
    x.graph().require(indices.rank() == x.rank(), "cannot index ", x, " by ", indices);
    for (int64_t other : llvm::seq(x.rank()))
      if (other != axis)
        x.graph().require(lessEqual(indices.dim(other), x.dim(other)), "cannot index ", x, " by ",
                          indices, ", which is larger on axis ", other);
    positions = positionsIn(x, axis, indices);
  }

  Dims shape() const { return Dims(positions.shape()); }
  Index at(const Dims &index) const {
    Index place(index.begin(), index.end());
    place[axis] = positions.at(index);
    return place;
  }

private:
  int64_t axis;
  Tensor positions;
};

/// Tuples that each select a slice of `x`, as GatherND and ScatterND take them.
class SliceIndices {
public:
  SliceIndices(const Tensor &x, const Tensor &indices, int64_t batchRank)
      : batchRank(batchRank), outerRank(indices.rank() - 1) {
    Graph &graph = x.graph();
    graph.require(batchRank >= 0 && batchRank <= outerRank, "cannot index ", x, " by ", indices,
                  " with ", batchRank, " batch axes");
    if (!indices.dim(-1).isConstant())
      throw DynamicExtentError(
          Message("the last axis of the indices ", indices, " must have a fixed size").symbolic,
          indices.dim(-1));
    int64_t depth = indices.dim(-1).constantTerm();
    graph.require(batchRank + depth <= x.rank(), "cannot index ", x, " by ", indices);
    for (int64_t axis : llvm::seq(batchRank))
      graph.require(equal(x.dim(axis), indices.dim(axis)), "the batches of ", x, " and ", indices,
                    " differ");
    for (int64_t place : llvm::seq(depth))
      columns.push_back(
          positionsIn(x, batchRank + place, squeeze(slice(indices, -1, place, 1), -1)));
    selected = join(indices.shape().drop_back(), x.shape().drop_front(batchRank + depth));
  }

  Dims shape() const { return selected; }
  Index at(const Dims &index) const {
    Index place(index.begin(), index.begin() + batchRank);
    for (const Tensor &column : columns)
      place.push_back(column.at(Dims(ArrayRef(index).take_front(outerRank))));
    place.append(index.begin() + outerRank, index.end());
    return place;
  }

private:
  int64_t batchRank, outerRank;
  Tensors columns;
  Dims selected;
};

template <typename Indices> Tensor gathered(const Tensor &x, const Indices &indices) {
  return x.graph().compute(indices.shape(),
                           [&](const Dims &index) { return x.at(indices.at(index)); });
}

Fn reductionOf(StringRef name, ElementType type) {
  if (name == "none")
    return Fn::Select;
  if (name != "add" && name != "mul" && name != "min" && name != "max")
    Graph::fail("there is no reduction '", name, "'");
  if (type == Bool)
    return name == "add" || name == "max" ? Fn::BitOr : Fn::BitAnd;
  if (!isFloat(type) && !isInteger(type))
    Graph::fail("cannot reduce elements of type ", type);
  return *symbolizeFn(name);
}

template <typename Op, typename Indices>
Tensor scattered(Builder &b, Op op, const Indices &indices) {
  Tensor x = b[op.getData()], updates = b[op.getUpdates()];
  b.requireShape(updates, indices.shape(), "the updates");
  auto combine = [&](Fn fn, const Tensor &into, const Tensor &values) {
    return scatter(fn, into, values.shape(),
                   [&](const Dims &index) { return Update{indices.at(index), values.at(index)}; });
  };
  if (op.getReduction() != "mean")
    return combine(reductionOf(op.getReduction(), x.type()), x, updates);

  ElementType type = x.type(), wide = isFloat(type) ? F64 : type == U64 ? U64 : I64;
  requireSupported(isFloat(type) || isInteger(type), "cannot take the mean of elements of type ",
                   type);
  Tensor counts = combine(Fn::Add, b.full(x.shape(), 1, wide), b.full(updates.shape(), 1, wide));
  x = cast(x, wide);
  updates = cast(updates, wide);
  // A sum may overflow where the mean does not, so each term is divided first.
  auto sumOf = [&](Fn division) {
    return combine(Fn::Add, map(division, {x, counts}),
                   map(division, {updates, gathered(counts, indices)}));
  };
  if (isInteger(type)) {
    Tensor rest = sumOf(Fn::Rem);
    return cast(sumOf(Fn::Div) + rest / counts - cast(rest % counts < 0, wide), type);
  }
  Tensor plain = combine(Fn::Add, x, updates) / counts;
  return type == F64 ? where(abs(plain) < INFINITY, plain, sumOf(Fn::Div)) : cast(plain, type);
}

/// Checks that a vector has an entry from 0 to `most` for each of `count` batches.
void requireOffsets(Builder &b, const Tensor &x, const Dim &count, const Dim &most,
                    StringRef name) {
  b.requireShape(x, count, name);
  Dim low = b.dim(min(reduce(Fn::Min, x, 0), 0)), high = b.dim(max(reduce(Fn::Max, x, 0), 0));
  for (const Dim &extreme : {low, high})
    b.require(both(lessEqual(0, extreme), lessEqual(extreme, most)), name, " must be from 0 to ",
              most, ", not ", extreme);
}

} // namespace

Results gatherElements(Builder &b, onnx::GatherElementsOp op) {
  Tensor x = b[op.getData()];
  return gathered(x, ElementIndices(x, b[op.getIndices()], op.getAxis()));
}

Results gatherND(Builder &b, onnx::GatherNDOp op) {
  Tensor x = b[op.getData()];
  return gathered(x, SliceIndices(x, b[op.getIndices()], op.getBatchDims()));
}

Results scatterElements(Builder &b, onnx::ScatterElementsOp op) {
  return scattered(b, op, ElementIndices(b[op.getData()], b[op.getIndices()], op.getAxis()));
}

/// Where the block starts whose positions `indices` list in order, as those of PyTorch's
/// `x[:, :, :n] = y` do, if it surely lies within `x`.
static std::optional<Dims> blockStart(const Tensor &x, const Tensor &indices) {
  ArrayRef<Dim> grid = indices.shape().drop_back();
  if (indices.dim(-1) != grid.size())
    return std::nullopt;
  Dims index = AccessTracer().newIndex(grid), starts(x.rank(), 0);
  for (auto [axis, extent] : llvm::enumerate(grid)) {
    std::optional<Known> position = evaluate(indices.value(), join(index, Dim(axis)));
    if (!position)
      return std::nullopt;
    Dim start = starts[axis] = position->integer - index[axis];
    if (start.contains(AtomKind::Loop) || lessEqual(0, start) != 1 ||
        lessEqual(start + extent, x.shape()[axis]) != 1)
      return std::nullopt;
  }
  return starts;
}

Results scatterND(Builder &b, onnx::ScatterNDOp op) {
  Tensor x = b[op.getData()], indices = b[op.getIndices()], updates = b[op.getUpdates()];
  Tensor result = scattered(b, op, SliceIndices(x, indices, 0));
  std::optional<Dims> starts = op.getReduction() == "none" ? blockStart(x, indices) : std::nullopt;
  if (!starts)
    return result;
  if (updates.shape() == x.shape())
    return updates;
  // Unlike a scatter, this can be computed where it is read.
  return b.compute(x.shape(), [&](const Dims &index) {
    Dims inner(index);
    for (auto [position, start] : llvm::zip(inner, *starts))
      position += -start;
    return updates.atOr(inner, x.at(index));
  });
}

Results tensorScatter(Builder &b, onnx::TensorScatterOp op) {
  Tensor cache = b[op.getPastCache()], update = b[op.getUpdate()], starts = b[op.getWriteIndices()];
  int64_t axis = cache.axis(op.getAxis());
  bool wraps = op.getMode() == "circular";
  requireSupported(wraps || op.getMode() == "linear", "there is no mode '", op.getMode(), "'");
  b.require(axis > 0, "the axis cannot be that of the batch");
  Dims shape(cache.shape());
  shape[axis] = update.dim(axis);
  b.requireShape(update, shape, "the update");
  Dim room = cache.dim(axis) - update.dim(axis);
  b.require(lessEqual(0, room), "the update ", update, " is longer than the cache ", cache);
  if (starts)
    requireOffsets(b, starts, cache.dim(0), wraps ? maxExtent : room, "the write indices");
  return scatter(Fn::Select, cache, update.shape(), [&](const Dims &index) {
    Index place(index.begin(), index.end());
    if (starts) {
      Tensor position = starts.at(Dims{index[0]}) + index[axis];
      place[axis] = wraps ? position % cache.dim(axis) : position;
    }
    return Update{place, update.at(index)};
  });
}

Results reverseSequence(Builder &b, onnx::ReverseSequenceOp op) {
  Tensor x = b[op.getInput()], lengths = b[op.getSequenceLens()];
  int64_t batch = op.getBatchAxis(), time = op.getTimeAxis();
  b.require(x.rank() >= 2 && ((batch == 0 && time == 1) || (batch == 1 && time == 0)),
            "the batch and time axes must be the first two of ", x);
  requireOffsets(b, lengths, x.dim(batch), x.dim(time), "the lengths");
  return b.compute(x.shape(), [&](const Dims &index) {
    Tensor mirrored = lengths.at(Dims{index[batch]}) - (index[time] + 1);
    Index place(index.begin(), index.end());
    place[time] = where(mirrored < 0, index[time], mirrored);
    return x.at(place);
  });
}

Results compress(Builder &b, onnx::CompressOp op) {
  Tensor x = b[op.getInput()], condition = b[op.getCondition()];
  b.require(condition.rank() == 1, "the condition must be a vector, not ", condition);
  Tensor kept = flatten(b.apply<onnx::NonZeroOp>({condition})[0]);
  return take(op.getAxis() ? x : flatten(x), kept, op.getAxis().value_or(0));
}

Results oneHot(Builder &b, onnx::OneHotOp op) {
  Tensor values = b[op.getValues()];
  Tensor given = unsqueeze(cast(b[op.getIndices()], I64), op.getAxis());
  Dim depth = b.extent(b.dim(b[op.getDepth()]));
  b.requireShape(values, Dim(2), "the values");
  Tensor isOn =
      equal(where(given < 0, given + depth, given), b.iota(depth, op.getAxis(), given.rank()));
  return where(isOn, slice(values, 0, 1, 1), slice(values, 0, 0, 1));
}

} // namespace nicolo::ops
