// Operators that rearrange, cut and join tensors.
#include "core/Indexing.h"
#include "core/Symbols.h"
#include "ops/Axes.h"
#include "ops/Complex.h"
#include "ops/Regions.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

/// One of Slice's bounds, counted from the front and clamped.
Dim sliceBound(const Dim &given, const Dim &extent, const Dim &low, const Dim &high) {
  // Exporters write "to the end" as a huge number, which products of symbols cannot be compared to.
  if (given.range().low >= maxExtent || given.range().high <= -maxExtent)
    return given.range().low > 0 ? high : min(low, high);
  // In x[-n:], this form comes to 0 where n is the extent.
  if (given.range().high <= 0)
    return clamp(less(given, 0) * (given + extent), low, high);
  return clamp(given + less(given, 0) * extent, low, high);
}

/// Exporters write "to the end" as numbers that an axis could exceed. ONNX Runtime reads 2^31 - 1
/// so. An end of 10^9 does cut a longer axis, which makes every later shape a minimum, unless the
/// model fails anyway after that cut.
Dim sliceEnd(Builder &b, Operation *op, const Dim &given, const Dim &extent) {
  if (given.isConstant() || given.contains(AtomKind::Value))
    if (Dim isUnbounded = equal(given, INT32_MAX); isUnbounded != 0)
      return given + isUnbounded * maxExtent;
  if (given != 1'000'000'000)
    return given;
  Dim isCut = b.resolve(less(given, extent));
  if (isCut.isConstant())
    return isCut == 1 ? given : maxExtent;
  std::optional<std::string> failure = b.regions->findFailure(op, isCut, [&] {
    if (extent.atom())
      b.scope.equalities[extent] = given + 1 + b.newSymbol(AtomKind::Size);
  });
  if (!failure)
    return given;
  b.require(1 - isCut, "an end of ", given, " cuts an axis of ", extent, ", which fails at ",
            *failure);
  return maxExtent;
}

/// Returns the sizes of `count` parts of `extent`, of which the last ones may be smaller.
Dims splitEvenly(Builder &b, const Dim &extent, int64_t count) {
  constexpr int64_t maxUnsharedPartCount = 4;
  Dim fullSize = ceilDiv(extent, count);
  // Parts share a kernel only if their sizes have the same form.
  bool needsSymbols = count > maxUnsharedPartCount && fullSize * count != extent;
  return llvm::map_to_vector<4>(llvm::seq(count), [&](int64_t part) {
    Dim size = b.extent(clamp(extent - fullSize * part, 0, fullSize));
    return needsSymbols ? defineExtentSymbol(b, size) : size;
  });
}

/// The position in an axis of `extent` that Pad's mode reads for `position`.
Dim paddedPosition(StringRef mode, const Dim &position, const Dim &extent) {
  Dim period = 2 * extent - 2, phase = mod(position, period);
  Dim outside = mode == "edge"   ? lessEqual(0, position) * (extent - 1)
                : mode == "wrap" ? mod(position, extent)
                                 : min(phase, period - phase);
  // The code generator finds the contiguous stretch by this test.
  return select(both(less(-1, position), less(position, extent)), position, outside);
}

/// DepthToSpace and SpaceToDepth see a tensor as [n, c, h, block, w, block] in space. This is the
/// order of those axes in depth.
template <typename Op> Axes depthOrder(Builder &b, Op op) {
  StringRef mode = op.getMode();
  requireSupported(mode == "DCR" || mode == "CRD", "there is no mode '", mode, "'");
  b.require(b[op.getInput()].rank() == 4 && op.getBlocksize() > 0 && op.getBlocksize() <= INT32_MAX,
            "cannot rearrange ", b[op.getInput()], " in blocks of ", op.getBlocksize());
  return mode == "DCR" ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4};
}

} // namespace

Results transpose(Builder &b, onnx::TransposeOp op) {
  Tensor x = b[op.getData()];
  Axes reversed = llvm::to_vector(llvm::reverse(llvm::seq(x.rank())));
  return transpose(x, op.getPerm().value_or(reversed));
}

Results split(Builder &b, onnx::SplitOp op) {
  Tensor x = b[op.getInput()];
  Dim extent = x.dim(op.getAxis());
  int64_t count = op.getNumResults();
  Tensor given = b[op.getSplit()];
  if (given)
    b.require(equal(given.size(), count), "cannot split ", x, " into ", count, " parts by ",
              given.size(), " sizes");
  Dims sizes = given ? b.extents(reshape(given, {count})) : splitEvenly(b, extent, count);
  Dims offsets = computePrefixSums(b, sizes);
  if (given)
    b.require(equal(offsets.back(), extent), "cannot split ", x, " into ", count,
              " parts of sizes ", sizes);
  Tensors parts;
  for (auto [offset, size] : llvm::zip(offsets, sizes))
    parts.push_back(slice(x, op.getAxis(), offset, size));
  return parts;
}

Results slice(Builder &b, onnx::SliceOp op) {
  Tensor x = b[op.getData()];
  Dims given = b.dims(b[op.getStarts()]), shape(x.shape());
  AxisList axes = AxisList::of(b[op.getAxes()], b, int64_t(given.size()), x.rank());
  Dims starts = axes.spread(given, Dims(x.rank(), 0)),
       ends = axes.spread(b.dims(b[op.getEnds()]), shape);
  Dims steps(x.rank(), 1);
  if (op.getSteps())
    steps = axes.spread(b.dims(b[op.getSteps()]), steps);
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (axes.contains(int64_t(axis)) == 0)
      continue;
    b.require(1 - equal(steps[axis], 0), "a step cannot be 0");
    Dim step = clamp(steps[axis], -maxExtent, maxExtent), isBackward = less(step, 0);
    Dim start = sliceBound(starts[axis], extent, 0, extent - isBackward);
    Dim end =
        sliceBound(sliceEnd(b, op, ends[axis], extent), extent, -isBackward, extent - isBackward);
    Dim count = ceilDiv(max(select(isBackward, start - end, end - start), 0), max(step, -step));
    x = slice(x, int64_t(axis), start, b.extent(count), step);
  }
  return x;
}

Results pad(Builder &b, onnx::PadOp op) {
  Tensor x = b[op.getData()], fill = b[op.getConstantValue()];
  AxisList axes = AxisList::of(b[op.getAxes()], b, x.rank(), x.rank());
  Dims amounts = b.dims(b[op.getPads()]), none(x.rank(), 0);
  b.require(amounts.size() == 2 * axes.size(), "expected ", 2 * axes.size(), " pads, not ",
            amounts.size());
  Dims before = axes.spread(ArrayRef(amounts).take_front(axes.size()), none);
  Dims after = axes.spread(ArrayRef(amounts).drop_front(axes.size()), none);
  StringRef mode = op.getMode();
  if (mode == "constant")
    return pad(x, before, after, fill && fill.size() != 0 ? Operand(fill) : 0);
  requireSupported(mode == "edge" || mode == "wrap" || mode == "reflect", "there is no mode '",
                   mode, "'");

  // Negative amounts crop first, and the mode then reads what is left.
  Dims shape(x.shape());
  for (int64_t axis : llvm::seq(x.rank())) {
    Dim kept = b.extent(x.dim(axis) + min(before[axis], 0) + min(after[axis], 0));
    shape[axis] = b.extent(x.dim(axis) + before[axis] + after[axis]);
    b.require(either(less(0, kept), equal(shape[axis], 0)), "cannot pad the empty axis ", axis,
              " of ", x);
    x = slice(x, axis, -min(before[axis], 0), kept);
  }
  return b.compute(shape, [&](Dims index) {
    for (int64_t axis : llvm::seq(x.rank()))
      if (shape[axis] != x.dim(axis))
        index[axis] = paddedPosition(mode, index[axis] - max(before[axis], 0), x.dim(axis));
    return x.at(index);
  });
}

Results centerCropPad(Builder &b, onnx::CenterCropPadOp op) {
  Tensor x = b[op.getInputData()];
  AxisList axes =
      AxisList::of(op.getAxes() ? b.vector(*op.getAxes()) : Tensor(), b, x.rank(), x.rank());
  Dims wanted = axes.spread(b.extents(b[op.getShape()]), x.shape()), before, after;
  for (auto [extent, own] : llvm::zip(wanted, Dims(x.shape()))) {
    before.push_back(floorDiv(extent - own + less(extent, own), 2));
    after.push_back(extent - own - before.back());
  }
  return pad(x, before, after, 0);
}

Results depthToSpace(Builder &b, onnx::DepthToSpaceOp op) {
  Tensor x = b[op.getInput()];
  Axes order = depthOrder(b, op);
  int64_t block = op.getBlocksize();
  b.require(equal(mod(x.dim(1), block * block), 0), "the channels of ", x,
            " do not make blocks of ", block);
  Dims space{x.dim(0), floorDiv(x.dim(1), block * block), x.dim(2), block, x.dim(3), block};
  return reshape(transpose(reshape(x, permute(space, order)), invert(order)),
                 {space[0], space[1], space[2] * block, space[4] * block});
}

Results spaceToDepth(Builder &b, onnx::SpaceToDepthOp op) {
  Tensor x = b[op.getInput()];
  Axes order = depthOrder(b, op);
  int64_t block = op.getBlocksize();
  b.require(equal(mod(x.dim(2), block) + mod(x.dim(3), block), 0), "cannot cut ", x,
            " into blocks of ", block);
  Dim height = floorDiv(x.dim(2), block), width = floorDiv(x.dim(3), block);
  return reshape(transpose(reshape(x, {x.dim(0), x.dim(1), height, block, width, block}), order),
                 {x.dim(0), x.dim(1) * block * block, height, width});
}

Results tile(Builder &b, onnx::TileOp op) {
  Tensor x = b[op.getInput()];
  Dims repeats = b.extents(b[op.getRepeats()]), spaced, repeated, joined;
  b.require(int64_t(repeats.size()) == x.rank(), "cannot tile ", x, " by ", repeats);
  for (auto [count, extent] : llvm::zip(repeats, x.shape())) {
    spaced.append({1, extent});
    repeated.append({count, extent});
    joined.push_back(count * extent);
  }
  return reshape(expand(reshape(x, spaced), repeated), joined);
}

Results gather(Builder &b, onnx::GatherOp op) {
  return take(b[op.getData()], b[op.getIndices()], op.getAxis());
}

Results nonZero(Builder &b, onnx::NonZeroOp op) {
  Tensor x = b[op.getX()];
  if (isComplex(x.type()))
    x = squeeze(sum(abs(complexParts(x)), -1), -1);
  Tensor isSet = x.type() == ElementType::String
                     ? ~b.apply<onnx::EqualOp>({x, b.scalar(0, x.type())})[0]
                     : cast(x, ElementType::Bool);
  Dim count = b.extent(b.dim(sum(cast(flatten(isSet), ElementType::I64), 0)));
  Tensor offsets = b.call("true_positions", {flatten(isSet), b.scalar(count)},
                          b.tensorType(ElementType::I64, count))[0];
  if (x.rank() == 0)
    return b.full({0, count}, 0, ElementType::I64);
  Tensors rows;
  for (int64_t axis : llvm::seq(x.rank())) {
    Tensor rounds =
        axis + 1 < x.rank() ? offsets / product(x.shape().drop_front(axis + 1)) : offsets;
    rows.push_back(unsqueeze(axis > 0 ? rounds % x.dim(axis) : rounds, 0));
  }
  return concat(rows, 0);
}

} // namespace nicolo::ops
