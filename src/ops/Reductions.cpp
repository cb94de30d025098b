// Reductions and running sums.
#include "core/Indexing.h"
#include "ops/Axes.h"

#include <cfloat>

using namespace mlir;

namespace nicolo::ops {
namespace {

using Reducer = llvm::function_ref<Tensor(const Tensor &, ArrayRef<int64_t>)>;

/// Applies `reducer`, which keeps its axes, along those of a Reduce operator.
template <typename Op> Tensor reduced(Builder &b, Op op, Reducer reducer) {
  Tensor x = b[op.getData()], given = b[op.getAxes()];
  bool isListed = given && given.size() != 0;
  AxisList axes = AxisList::of(isListed ? given : Tensor(), b,
                               op.getNoopWithEmptyAxes() ? 0 : x.rank(), x.rank());
  if (std::optional<Axes> known = axes.constants())
    return cast(op.getKeepdims() ? reducer(x, *known) : squeeze(reducer(x, *known), *known),
                arithmeticType(x.type()));

  // Each axis becomes a kept one and a reduced one, of which one has extent 1.
  Dims doubled, kept;
  Axes odd;
  for (int64_t axis : llvm::seq(x.rank())) {
    kept.push_back(b.extent(select(axes.contains(axis), 1, x.dim(axis))));
    doubled.append({kept.back(), b.extent(select(axes.contains(axis), x.dim(axis), 1))});
    odd.push_back(2 * axis + 1);
  }
  return cast(reshape(reducer(reshape(x, doubled), odd),
                      op.getKeepdims() ? kept : axes.removeFrom(x.shape())),
              arithmeticType(x.type()));
}

auto with(Fn fn) {
  return [fn](const Tensor &x, ArrayRef<int64_t> axes) { return reduce(fn, x, axes); };
}

Tensor asFloat(const Tensor &x) { return isFloat(x.type()) ? x : cast(x, ElementType::F64); }

/// The exact mean of integers, rounded toward zero, even where their sum overflows.
Tensor computeIntegerMean(const Tensor &x, ArrayRef<int64_t> axes) {
  using enum ElementType;
  Dim count = product(permute(x.shape(), normalizeAxes(axes, x.rank())));
  constexpr int64_t maxCount = int64_t(1) << 31, halfRange = int64_t(1) << 32;
  x.graph().require(lessEqual(count, maxCount), "the mean of ", count,
                    " integers is not supported; the maximum is ", maxCount);
  if (bitWidth(x.type()) < 64)
    return mean(cast(x, I64), axes);
  // Long division of high * 2^32 + low by the count. The sums of the halves cannot overflow.
  Tensor high = sum(x / halfRange, axes), low = sum(x % halfRange, axes);
  Tensor carried = high % count * halfRange + low % count;
  Tensor quotient = high / count * halfRange + low / count + carried / count;
  if (x.type() == U64)
    return quotient;
  Tensor remainder = carried % count;
  return quotient + cast((quotient < 0) & (remainder > 0), I64) -
         cast((quotient > 0) & (remainder < 0), I64);
}

/// The position of the extreme, where NaN beats every number.
template <typename Op> Tensor argExtreme(Builder &b, Op op, Fn fn) {
  Tensor x = b[op.getData()];
  int64_t axis = x.axis(op.getAxis());
  b.require(less(0, x.dim(axis)), "axis ", axis, " of ", x, " is empty");
  Tensor isExtreme = equal(x, reduce(fn, x, axis)) | isNan(x),
         positions = b.iota(x.dim(axis), axis, x.rank());
  Tensor found = op.getSelectLastIndex()
                     ? reduce(Fn::Max, where(isExtreme, positions, 0), axis)
                     : reduce(Fn::Min, where(isExtreme, positions, INT64_MAX), axis);
  return op.getKeepdims() ? found : squeeze(found, axis);
}

template <typename Op> Tensor running(Builder &b, Op op, Fn fn) {
  Tensor x = b[op.getX()];
  // As [before, axis, after], so that the axis may arrive at run time.
  Dims shape = AxisList(b, b.dim(b[op.getAxis()]), x.rank()).around(x.shape());
  auto turned = [&](const Tensor &t) {
    return op.getReverse() ? slice(t, 1, shape[1] - 1, shape[1], -1) : t;
  };
  Tensor terms = turned(reshape(x, shape));
  if (op.getExclusive())
    terms = pad(terms, {0, 1, 0}, {0, -1, 0}, fn == Fn::Mul ? 1 : 0);
  return reshape(turned(scan(fn, terms, 1)), x.shape());
}

} // namespace

Results reduceSum(Builder &b, onnx::ReduceSumOp op) { return reduced(b, op, with(Fn::Add)); }
Results reduceProd(Builder &b, onnx::ReduceProdOp op) { return reduced(b, op, with(Fn::Mul)); }
Results reduceMin(Builder &b, onnx::ReduceMinOp op) { return reduced(b, op, with(Fn::Min)); }
Results reduceMax(Builder &b, onnx::ReduceMaxOp op) { return reduced(b, op, with(Fn::Max)); }

Results reduceMean(Builder &b, onnx::ReduceMeanOp op) {
  // A decomposed normalization would magnify the mean's rounding error in a constant row.
  bool centersData = llvm::any_of(op->getUsers(), [&](Operation *user) {
    return isa<onnx::SubOp>(user) && user->getOperand(0) == op.getData();
  });
  return reduced(b, op, [&](const Tensor &x, auto axes) {
    return isInteger(x.type()) ? computeIntegerMean(x, axes)
                               : mean(centersData ? cast(x, ElementType::F64) : x, axes);
  });
}

Results reduceL1(Builder &b, onnx::ReduceL1Op op) {
  return reduced(b, op, [](const Tensor &x, auto axes) { return sum(abs(x), axes); });
}

Results reduceSumSquare(Builder &b, onnx::ReduceSumSquareOp op) {
  return reduced(b, op, [](const Tensor &x, auto axes) { return sum(x * x, axes); });
}

Results reduceL2(Builder &b, onnx::ReduceL2Op op) {
  return reduced(b, op, [](const Tensor &given, auto axes) {
    Tensor x = asFloat(given);
    return sqrt(sum(x * x, axes));
  });
}

Results reduceLogSum(Builder &b, onnx::ReduceLogSumOp op) {
  return reduced(b, op, [](const Tensor &x, auto axes) { return log(sum(asFloat(x), axes)); });
}

Results reduceLogSumExp(Builder &b, onnx::ReduceLogSumExpOp op) {
  return reduced(b, op, [](const Tensor &given, auto axes) {
    Tensor x = asFloat(given), peak = reduce(Fn::Max, x, axes);
    Tensor shift = where(abs(peak) < INFINITY, peak, 0); // infinity minus itself is NaN
    return log(sum(exp(x - shift), axes)) + shift;
  });
}

Results argMin(Builder &b, onnx::ArgMinOp op) { return argExtreme(b, op, Fn::Min); }
Results argMax(Builder &b, onnx::ArgMaxOp op) { return argExtreme(b, op, Fn::Max); }
Results cumSum(Builder &b, onnx::CumSumOp op) { return running(b, op, Fn::Add); }
Results cumProd(Builder &b, onnx::CumProdOp op) { return running(b, op, Fn::Mul); }

Results logCumSumExp(Builder &b, onnx::LogCumSumExpOp op) {
  Tensor x = moveAxis(widen(b[op.getX()]), op.getAxis(), 0);
  // Each sum is relative to the largest element so far. That is kept finite, so it cancels.
  double largest = x.type() == ElementType::F64 ? DBL_MAX : FLT_MAX;
  Tensor peak = clamp(scan(Fn::Max, x, 0), -largest, largest);
  Dims before(x.rank(), 0), after(before), row(x.shape());
  before[0] = row[0] = 1;
  after[0] = -1;
  Tensor kept = exp(pad(peak, before, after, -largest) - peak), added = exp(x - peak);
  Results sums =
      b.loop(x.dim(0), b.full(row, 0, x.type()), [&](const Dim &step, const Results &carried) {
        Tensor total = b(carried[0]) * slice(kept, 0, step, 1) + slice(added, 0, step, 1);
        return Builder::Step{total, {squeeze(total, 0)}};
      });
  return moveAxis(log(b(sums[1])) + peak, 0, op.getAxis());
}

} // namespace nicolo::ops
