// Operators whose elements follow from their positions: ranges, diagonals and triangles.
#include "ops/Builder.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo::ops {
namespace {

/// For each element of the matrices in `x`, how far it lies above the main diagonal.
Tensor diagonals(Builder &b, const Tensor &x) {
  return b.compute(x.shape().take_back(2),
                   [&](const Dims &index) { return b.scalar(index[1] - index[0]); });
}

Tensor buildSymbolicRange(Builder &b, const Dim &start, const Dim &limit, const Dim &delta,
                          ElementType type) {
  Dim distance = select(less(delta, 0), start - limit, limit - start);
  Dim count = b.extent(ceilDiv(max(distance, 0), max(delta, -delta)));
  return b.compute(count,
                   [&](const Dims &index) { return b.scalar(start + index[0] * delta, type); });
}

/// Whether the arithmetic of buildSymbolicRange stays within int64.
bool fitsSymbolicRange(const Dim &start, const Dim &limit, const Dim &delta) {
  auto isSmall = [](const Dim &value) {
    constexpr int64_t bound = int64_t(1) << 61;
    return value.range().low > -bound && value.range().high < bound;
  };
  return (start == 0 && delta == 1) ||
         llvm::all_of(Dims{start.constantTerm(), limit.constantTerm(), limit - start, delta},
                      isSmall);
}

/// The distance between two int64 values, and the magnitude of one, always fit uint64.
Tensor buildInt64Range(Builder &b, const Tensor &start, const Tensor &limit, const Tensor &delta) {
  Tensor descends = delta < 0;
  Tensor low = where(descends, limit, start), high = where(descends, start, limit);
  Tensor distance = cast(high, U64) - cast(low, U64);
  Tensor step = where(descends, 0 - cast(delta, U64), cast(delta, U64));
  Tensor count = where(low < high, min((distance - 1) / step + 1, INT64_MAX), 0);
  return start + b.iota(b.extent(b.dim(count))) * delta;
}

Tensor buildFloatRange(Builder &b, const Tensor &start, const Tensor &limit, const Tensor &delta) {
  Tensor first = cast(start, F64), last = cast(limit, F64), step = cast(delta, F64);
  // The distance between two doubles may overflow, but that between their halves cannot.
  Tensor unit =
      start.type() == F64 ? cast(where(abs(last - first) < INFINITY, 1, 2), F64) : b.scalar(1, F64);
  Tensor count = ceil((last / unit - first / unit) / step * unit);
  Tensor steps = cast(b.iota(b.extent(b.dim(clamp(count, 0, 0x1p62)))), F64);
  return cast((first / unit + steps * (step / unit)) * unit, start.type());
}

} // namespace

Results range(Builder &b, onnx::RangeOp op) {
  Tensor start = reshape(b[op.getStart()], {}), limit = reshape(b[op.getLimit()], {}),
         delta = reshape(b[op.getDelta()], {});
  ElementType type = start.type();
  b.require(b.dim(~equal(delta, 0)), "the delta cannot be 0");
  if (!isInteger(type))
    return buildFloatRange(b, start, limit, delta);
  Dim first = b.dim(start), last = b.dim(limit), step = b.dim(delta);
  return bitWidth(type) < 64 || fitsSymbolicRange(first, last, step)
             ? buildSymbolicRange(b, first, last, step, type)
             : buildInt64Range(b, start, limit, delta);
}

Results trilu(Builder &b, onnx::TriluOp op) {
  Tensor x = b[op.getInput()];
  b.require(x.rank() >= 2, "Trilu takes matrices, not ", x);
  Tensor k = op.getK() ? reshape(b[op.getK()], {}) : b.scalar(0), above = diagonals(b, x);
  return where(op.getUpper() ? above >= k : above <= k, x, b.scalar(0, x.type()));
}

Results eyeLike(Builder &b, onnx::EyeLikeOp op) {
  Tensor x = b[op.getInput()];
  b.require(x.rank() == 2, "EyeLike takes a matrix, not ", x);
  ElementType type = elementTypeFromOnnx(op.getDtype().value_or(int64_t(x.type())));
  Dim shift = std::clamp(op.getK(), -maxExtent, maxExtent);
  return scatter(Fn::Select, b.full(x.shape(), 0, type), x.dim(0), [&](const Dims &row) {
    return Update{{row[0], row[0] + shift}, b.scalar(1, type)};
  });
}

} // namespace nicolo::ops
