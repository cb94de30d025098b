// Cast and its relatives.
#include "ops/Casts.h"

#include "ops/Tables.h"

#include "llvm/ADT/APFloat.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {
namespace {

Tensor toPowerOfTwo(const Tensor &x, bool saturates, StringRef mode) {
  requireSupported(llvm::is_contained({"up", "down", "nearest"}, mode),
                   "round_mode must be up, down or nearest, not '", mode, "'");
  constexpr int64_t one = int64_t(1) << 52;
  int64_t bump = mode == "up" ? one - 1 : mode == "nearest" ? one / 2 : 0;
  Tensor magnitude = abs(cast(x, F64)), clamped = clamp(magnitude, 0x1p-127, 0x1p127);
  Tensor code = ((bitcast(clamped, I64) + bump) >> 52) - (1023 - 127);
  return bitcast(cast(where(saturates ? isNan(x) : ~equal(magnitude, clamped), 255, code), U8),
                 F8E8M0);
}

Tensor toText(const Tensor &x) {
  ElementType printed = isFloat(x.type()) ? arithmeticType(x.type()) : x.type() == U64 ? U64 : I64;
  return callOnElements("print_numbers", {cast(x, printed)}, String);
}

template <typename Op> Tensor convert(Builder &b, Op op, ElementType type) {
  Tensor x = b[op.getInput()];
  if (x.type() == type)
    return x;
  if (x.type() == String || type == String)
    x = castWithText(x, x.type() == String && !isInteger(type) ? F64 : type);
  if (type == F8E8M0)
    return toPowerOfTwo(x, op.getSaturate(), op.getRoundMode());
  // ONNX leaves a float beyond a narrow integer undefined. Its tests expect ml_dtypes' answer of 0.
  if (isFloat(x.type()) && isInteger(type) && bitWidth(type) < 8)
    x = where((x > lowestInteger(type) - 1) & (x < highestInteger(type) + 1), x, 0);
  return op.getSaturate() ? saturatingCast(x, type) : cast(x, type);
}

} // namespace

Tensor saturatingCast(const Tensor &x, ElementType type) {
  if (!isFloat(type) || bitWidth(type) > 8 || x.type() == type)
    return cast(x, type);
  if (type == F8E8M0)
    return toPowerOfTwo(x, true, "nearest");
  double largest = APFloat::getLargest(floatSemantics(type)).convertToDouble();
  Tensor real = x.type() == F64 ? x : cast(x, F32);
  return cast(where(real > largest, largest, where(real < -largest, -largest, real)), type);
}

Tensor castWithText(const Tensor &x, ElementType type) {
  if ((x.type() == String) == (type == String))
    return cast(x, type);
  if (type == String)
    return toText(x);
  return cast(isInteger(type) ? callOnElements("parse_integers", {x}, I64)
                              : callOnElements("parse_reals", {x}, F64),
              type);
}

namespace ops {

Results cast(Builder &b, onnx::CastOp op) {
  return convert(b, op, elementTypeFromOnnx(op.getTo()));
}

Results castLike(Builder &b, onnx::CastLikeOp op) {
  return convert(b, op, b[op.getTargetType()].type());
}

Results bitCast(Builder &b, onnx::BitCastOp op) {
  Tensor x = b[op.getInput()];
  ElementType type = elementTypeFromOnnx(op.getTo());
  auto bits = [](ElementType each) { return each == Bool ? 8 : bitWidth(each); };
  requireSupported(type != String && bits(x.type()) == bits(type), "cannot read the bits of ", x,
                   " as ", type);
  // A bool must be 0 or 1.
  return type == Bool ? nicolo::cast(bitcast(x, U8), Bool) : bitcast(x, type);
}

} // namespace ops
} // namespace nicolo
