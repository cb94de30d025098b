// Conversions between element types. Generated code converts the machine's own types, f16 and
// bf16. The types of 8 bits and fewer are converted here, in terms of other core ops.
#include "core/Graph.h"

#include "llvm/ADT/APFloat.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {
namespace {

Tensor decodeFloat(const Tensor &x) {
  Graph &graph = x.graph();
  unsigned bits = bitWidth(x.type());
  SmallVector<float> values;
  for (uint64_t code = 0; code < (1U << bits); ++code)
    values.push_back(APFloat(floatSemantics(x.type()), APInt(bits, code)).convertToFloat());
  Tensor table = graph.vector(ArrayRef(values)), codes = bitcast(x, U8) & (values.size() - 1);
  if (isBodyLocal(codes.value()))
    return table.at({codes});
  return graph.compute(x.shape(), [&](const Dims &index) { return table.at({codes.at(index)}); });
}

Tensor encodeFloat(const Tensor &x, ElementType type) {
  const llvm::fltSemantics &format = floatSemantics(type);
  auto codeOf = [](const APFloat &value) { return value.bitcastToAPInt().getZExtValue(); };
  int fraction = int(APFloat::semanticsPrecision(format)) - 1;
  int least = APFloat::semanticsMinExponent(format);
  uint64_t largest = codeOf(APFloat::getLargest(format)), sign = 1U << (bitWidth(type) - 1);
  bool hasNan = APFloat::semanticsHasNaN(format);
  uint64_t nan = hasNan ? codeOf(APFloat::getNaN(format)) : sign;
  uint64_t overflow = APFloat::semanticsHasInf(format) ? codeOf(APFloat::getInf(format))
                      : hasNan                         ? nan
                                                       : largest;

  // Scale the magnitude so that one step of the format is 1, and round. A carry runs into the
  // exponent by itself.
  Tensor magnitude = min(abs(x), 0x1p40);
  Tensor exponent = clamp((bitcast(cast(magnitude, F32), I32) >> 23) - 127, least, 40);
  Tensor scale = cast(bitcast((127 + fraction - exponent) << 23, F32), x.type());
  Tensor code = ((exponent - least) << fraction) + cast(round(magnitude * scale), I32);
  code = where(code > largest, overflow, code);

  Tensor isNegative = bitcast(cast(x, F32), I32) < 0;
  if (hasNan && nan == sign) // such formats have no negative zero
    isNegative = isNegative & (code > 0);
  code = where(isNan(x), nan, code);
  return bitcast(cast(hasNan ? where(isNegative, code | sign, code)
                             : where(isNegative & ~isNan(x), code | sign, code),
                      U8),
                 type);
}

/// E8M0 holds a power of two and no sign. This rounds to the nearest one, and ties up.
Tensor encodePowerOfTwo(const Tensor &x) {
  Tensor bits = bitcast(cast(x, F32), U32) & 0x7fffffff;
  // The least power is subnormal in f32.
  Tensor code = where(bits < 0x600000, 0, (bits + 0x400000) >> 23);
  return bitcast(cast(min(code, 255), U8), F8E8M0);
}

} // namespace

ElementType arithmeticType(ElementType type) {
  if (isFloat(type) && bitWidth(type) < 32)
    return F32;
  if (isInteger(type) && bitWidth(type) < 8)
    return isSigned(type) ? I8 : U8;
  return type;
}

Tensor widen(const Tensor &x) { return cast(x, arithmeticType(x.type())); }

Tensor cast(const Tensor &x, ElementType type) {
  ElementType from = x.type();
  if (from == type)
    return x;
  for (ElementType end : {from, type})
    if (!isFloat(end) && !isInteger(end) && end != Bool)
      Graph::fail("cannot convert ", x, " to ", type);
  if (isStorageOnly(from)) {
    if (isFloat(from))
      return cast(decodeFloat(x), type);
    int spare = 8 - bitWidth(from);
    return cast((bitcast(x, arithmeticType(from)) << spare) >> spare, type);
  }
  if (type == F8E8M0)
    return encodePowerOfTwo(x);
  // A negative float has no value as an unsigned byte.
  if (isStorageOnly(type) && isFloat(from) && !isFloat(type))
    return cast(cast(x, I32), type);
  if (isStorageOnly(type))
    return isFloat(type) ? encodeFloat(from == F64 ? x : cast(x, F32), type)
                         : bitcast(cast(x, U8) & ((1 << bitWidth(type)) - 1), type);
  return x.graph().emit<core::MapOp>(type, x.shape(), Fn::Cast, ValueRange(x.value()));
}

} // namespace nicolo
