// Operators that put elements in order. The runtime sorts integer keys and returns positions.
#include "ops/Builder.h"
#include "ops/Complex.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo::ops {
namespace {

/// An i32 or i64 for each number, in the same order. The two zeros are equal, and NaN is greatest.
Tensor orderKeys(const Tensor &given) {
  Tensor x = widen(given);
  if (x.type() == U64)
    return bitcast(x, I64) ^ INT64_MIN;
  ElementType type = bitWidth(x.type()) == 64 || x.type() == U32 ? I64 : I32;
  if (!isFloat(x.type()))
    return cast(x, type);
  Tensor magnitude = bitcast(abs(x), type);
  return where(isNan(x), highestInteger(type), where(x < 0, -magnitude, magnitude));
}

} // namespace

Results topK(Builder &b, onnx::TopKOp op) {
  Tensor given = b[op.getX()], x = moveAxis(given, op.getAxis(), -1), keys = orderKeys(x);
  Dim count = b.extent(b.dim(b[op.getK()]));
  b.require(lessEqual(count, x.dim(-1)), "cannot take ", count, " elements along axis ",
            op.getAxis(), " of ", given);
  Tensor positions = b.call("top_k", {op.getLargest() ? keys : ~keys, b.scalar(count)},
                            b.tensorType(I64, join(x.shape().drop_back(), count)))[0];
  Tensor values = b.compute(positions.shape(), [&](const Dims &index) {
    Index source(index.begin(), index.end());
    source.back() = positions.at(index);
    return x.at(source);
  });
  return {moveAxis(values, -1, op.getAxis()), moveAxis(positions, -1, op.getAxis())};
}

Results unique(Builder &b, onnx::UniqueOp op) {
  Tensor x = op.getAxis() ? b[op.getX()] : flatten(b[op.getX()]);
  int64_t axis = op.getAxis().value_or(0);
  Tensor rows = moveAxis(x, axis, 0);
  if (isComplex(x.type()))
    rows = complexParts(rows);
  rows = reshape(rows, {rows.dim(0), product(rows.shape().drop_front())});
  core::TensorType open = b.tensorType(I64, Dim::unknown());
  Tensors found = b.call(
      "unique", {x.type() == String ? rows : cast(orderKeys(rows), I64), b.scalar(op.getSorted())},
      {open, b.tensorType(I64, rows.dim(0)), open});
  return {take(x, found[0], axis), found[0], found[1], reshape(found[2], found[0].shape())};
}

} // namespace nicolo::ops
