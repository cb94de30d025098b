// Arithmetic, comparisons and conversions. None of it traps, whatever the operands.
#include "codegen/Arithmetic.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using enum nicolo::ElementType;
using IntCompare = arith::CmpIPredicate;
using FloatCompare = arith::CmpFPredicate;

namespace nicolo {
namespace {

/// Written so that with a constant operand it is one min or max instruction.
Value extremum(Emitter &e, FloatCompare wins, Value a, Value b) {
  if (b.getDefiningOp<arith::ConstantOp>() && !a.getDefiningOp<arith::ConstantOp>())
    std::swap(a, b);
  Value unlessNan = e.make<arith::SelectOp>(e.make<arith::CmpFOp>(wins, a, b), a, b);
  return e.make<arith::SelectOp>(e.make<arith::CmpFOp>(FloatCompare::UNO, a, a), a, unlessNan);
}

Value floatFunction(Emitter &e, Fn fn, Value a, Value b) {
  switch (fn) {
  case Fn::Add: return e.make<arith::AddFOp>(a, b);
  case Fn::Sub: return e.make<arith::SubFOp>(a, b);
  case Fn::Mul: return e.make<arith::MulFOp>(a, b);
  case Fn::Div: return e.make<arith::DivFOp>(a, b);
  case Fn::Min: return extremum(e, FloatCompare::OLT, a, b);
  case Fn::Max: return extremum(e, FloatCompare::OGT, a, b);
  case Fn::Neg: return e.make<arith::NegFOp>(a);
  case Fn::Abs: return e.make<math::AbsFOp>(a);
  case Fn::Equal: return e.make<arith::CmpFOp>(FloatCompare::OEQ, a, b);
  case Fn::Less: return e.make<arith::CmpFOp>(FloatCompare::OLT, a, b);
  case Fn::LessEqual: return e.make<arith::CmpFOp>(FloatCompare::OLE, a, b);
  default: return emitMath(e, fn, {a, b});
  }
}

template <typename Signed, typename Unsigned>
Value bySign(Emitter &e, bool isSigned, Value a, Value b) {
  return isSigned ? Value(e.make<Signed>(a, b)) : Value(e.make<Unsigned>(a, b));
}

Value divide(Emitter &e, Fn fn, ElementType type, Value a, Value b) {
  // 0 and, with signs, -1 are the divisors that trap. Their quotients are a * b.
  Value one = e.constant(a.getType(), 1);
  Value isSpecial = isSigned(type)
                        ? e.make<arith::CmpIOp>(IntCompare::ule, e.make<arith::AddIOp>(b, one), one)
                        : e.make<arith::CmpIOp>(IntCompare::ult, b, one);
  APInt known;
  Value safe = matchPattern(b, m_ConstantInt(&known)) && !known.isZero() && !known.isAllOnes()
                   ? b
                   : e.make<arith::SelectOp>(isSpecial, one, b);
  Value quotient = emitQuotient(e, type, a, safe);
  if (fn == Fn::Rem)
    return e.make<arith::SubIOp>(a, e.make<arith::MulIOp>(quotient, safe));
  return e.make<arith::SelectOp>(isSpecial, e.make<arith::MulIOp>(a, b), quotient);
}

Value shift(Emitter &e, Fn fn, ElementType type, Value a, Value b) {
  Value most = e.constant(a.getType(), bitWidth(type) - 1);
  Value amount = e.make<arith::MinUIOp>(b, most);
  if (fn == Fn::ShiftRight && isSigned(type))
    return e.make<arith::ShRSIOp>(a, amount);
  Value shifted = fn == Fn::ShiftLeft ? Value(e.make<arith::ShLIOp>(a, amount))
                                      : e.make<arith::ShRUIOp>(a, amount);
  return e.make<arith::SelectOp>(e.make<arith::CmpIOp>(IntCompare::ugt, b, most),
                                 e.constant(a.getType(), 0), shifted);
}

Value integerFunction(Emitter &e, Fn fn, ElementType type, Value a, Value b) {
  bool sign = isSigned(type);
  switch (fn) {
  case Fn::Add: return e.make<arith::AddIOp>(a, b);
  case Fn::Sub: return e.make<arith::SubIOp>(a, b);
  case Fn::Mul: return e.make<arith::MulIOp>(a, b);
  case Fn::Div:
  case Fn::Rem: return divide(e, fn, type, a, b);
  case Fn::Min: return bySign<arith::MinSIOp, arith::MinUIOp>(e, sign, a, b);
  case Fn::Max: return bySign<arith::MaxSIOp, arith::MaxUIOp>(e, sign, a, b);
  case Fn::Neg: return e.make<arith::SubIOp>(e.constant(a.getType(), 0), a);
  case Fn::Abs:
    return sign ? e.make<arith::MaxSIOp>(a, integerFunction(e, Fn::Neg, type, a, a)) : a;
  case Fn::Equal: return e.make<arith::CmpIOp>(IntCompare::eq, a, b);
  case Fn::Less: return e.make<arith::CmpIOp>(sign ? IntCompare::slt : IntCompare::ult, a, b);
  case Fn::LessEqual: return e.make<arith::CmpIOp>(sign ? IntCompare::sle : IntCompare::ule, a, b);
  case Fn::BitAnd: return e.make<arith::AndIOp>(a, b);
  case Fn::BitOr: return e.make<arith::OrIOp>(a, b);
  case Fn::BitXor: return e.make<arith::XOrIOp>(a, b);
  default: return shift(e, fn, type, a, b);
  }
}

Value widenHalf(Emitter &e, Value bits, ElementType from) {
  if (from == F16)
    return e.make<arith::ExtFOp>(
        e.shapedLike(e.typeOf(F32), bits),
        Value(e.make<arith::BitcastOp>(e.shapedLike(e.builder.getF16Type(), bits), bits)));
  Value wide = emitCast(e, bits, U16, U32);
  return emitBitcast(e, e.make<arith::ShLIOp>(wide, e.constant(wide.getType(), 16)), F32);
}

Value narrowToHalf(Emitter &e, Value x, ElementType to) {
  if (to == F16)
    return emitBitcast(e, e.make<arith::TruncFOp>(e.shapedLike(e.builder.getF16Type(), x), x), F16);
  Value bits = emitBitcast(e, x, U32);
  auto with = [&](Fn fn, Value a, int64_t b) {
    return integerFunction(e, fn, U32, a, e.constant(a.getType(), b));
  };
  Value bias = with(Fn::Add, with(Fn::BitAnd, with(Fn::ShiftRight, bits, 16), 1), 0x7fff);
  Value rounded =
      e.make<arith::SelectOp>(e.make<arith::CmpFOp>(FloatCompare::UNO, x, x),
                              with(Fn::BitOr, bits, 0x400000), e.make<arith::AddIOp>(bits, bias));
  return emitCast(e, with(Fn::ShiftRight, rounded, 16), U32, U16);
}

/// f64 to f32, rounding to odd, after which rounding again to a narrower type is exact.
Value roundToOdd(Emitter &e, Value x) {
  Value nearest = emitCast(e, x, F64, F32), back = emitCast(e, nearest, F32, F64);
  Value grew =
      e.make<arith::CmpFOp>(FloatCompare::OGT, e.make<math::AbsFOp>(back), e.make<math::AbsFOp>(x));
  Value inexact = e.make<arith::CmpFOp>(FloatCompare::ONE, back, x);
  Value truncated =
      e.make<arith::SubIOp>(emitBitcast(e, nearest, U32), emitCast(e, grew, Bool, U32));
  return emitBitcast(e, e.make<arith::OrIOp>(truncated, emitCast(e, inexact, Bool, U32)), F32);
}

} // namespace

Value emitFunction(Emitter &e, Fn fn, ElementType type, ValueRange operands) {
  return isFloat(type) ? floatFunction(e, fn, operands.front(), operands.back())
                       : integerFunction(e, fn, type, operands.front(), operands.back());
}

/// Vectors divide only as floats, whose quotients truncate rightly if the operands are exact.
Value emitQuotient(Emitter &e, ElementType type, Value a, Value b) {
  auto byLane = [&] {
    return Values{bySign<arith::DivSIOp, arith::DivUIOp>(e, isSigned(type), a, b)};
  };
  if (!isa<VectorType>(a.getType()) || matchPattern(b, m_Constant()))
    return byLane()[0];
  auto asFloats = [&] {
    ElementType via = bitWidth(type) <= 16 ? F32 : F64, whole = type == U64 ? I64 : type;
    Value ratio = e.make<arith::DivFOp>(emitCast(e, a, whole, via), emitCast(e, b, whole, via));
    return Values{emitCast(e, ratio, via, whole)};
  };
  if (bitWidth(type) < 64)
    return asFloats()[0];
  // A longer signed divisor is rounded, but its quotient is 0 either way.
  Value size = isSigned(type) ? emitFunction(e, Fn::Abs, type, a) : e.make<arith::OrIOp>(a, b);
  Value isLong = e.make<arith::CmpIOp>(IntCompare::uge, size, e.constant(a.getType(), 1LL << 52));
  return e.branch(anyLane(e, isLong), a.getType(), byLane, asFloats)[0];
}

Value emitBitcast(Emitter &e, Value x, ElementType to) {
  if (getElementTypeOrSelf(x).isInteger(1))
    x = emitCast(e, x, Bool, U8);
  if (to == Bool)
    return emitCast(e, x, U8, Bool);
  return e.builder.createOrFold<arith::BitcastOp>(x.getLoc(), e.shapedLike(e.typeOf(to), x), x);
}

Value emitCast(Emitter &e, Value x, ElementType from, ElementType to) {
  if (from == to)
    return x;
  if (from == F16 || from == BF16)
    return emitCast(e, widenHalf(e, x, from), F32, to);
  if (to == F16 || to == BF16)
    return narrowToHalf(e,
                        from == F32 || bitWidth(from) <= 16
                            ? emitCast(e, x, from, F32)
                            : roundToOdd(e, emitCast(e, x, from, F64)),
                        to);
  Type type = e.shapedLike(e.typeOf(to), x);
  bool widens = bitWidth(to) > bitWidth(from);
  if (to == Bool)
    return isFloat(from)
               ? Value(e.make<arith::CmpFOp>(FloatCompare::UNE, x, e.constant(x.getType(), 0)))
               : e.make<arith::CmpIOp>(IntCompare::ne, x, e.constant(x.getType(), 0));
  if (isFloat(from) && isFloat(to))
    return widens ? Value(e.make<arith::ExtFOp>(type, x)) : e.make<arith::TruncFOp>(type, x);
  if (isFloat(to))
    return isSigned(from) ? Value(e.make<arith::SIToFPOp>(type, x))
                          : e.make<arith::UIToFPOp>(type, x);
  if (isFloat(from)) {
    // ONNX leaves values out of range undefined. They wrap as in C, and are frozen since LLVM
    // would take them for poison.
    ElementType via = to == U32 ? I64 : bitWidth(to) < 32 ? I32 : to;
    Type wide = e.shapedLike(e.typeOf(via), x);
    Value whole =
        via == U64 ? Value(e.make<arith::FPToUIOp>(wide, x)) : e.make<arith::FPToSIOp>(wide, x);
    return emitCast(e, e.make<LLVM::FreezeOp>(whole), via, to);
  }
  if (widens)
    return isSigned(from) ? Value(e.make<arith::ExtSIOp>(type, x))
                          : e.make<arith::ExtUIOp>(type, x);
  return type == x.getType() ? x : e.make<arith::TruncIOp>(type, x);
}

Value anyLane(Emitter &e, Value condition) {
  if (!isa<VectorType>(condition.getType()))
    return condition;
  return e.make<vector::ReductionOp>(vector::CombiningKind::OR, condition);
}

Value reduceLanes(Emitter &e, Fn fn, ElementType type, Value vector) {
  return reduceLanes(e, vector,
                     [&](Value a, Value b) { return emitFunction(e, fn, type, {a, b}); });
}

Value reduceLanes(Emitter &e, Value vector, llvm::function_ref<Value(Value, Value)> combine) {
  for (int64_t half = cast<VectorType>(vector.getType()).getNumElements() / 2; half > 0;
       half /= 2) {
    vector = combine(e.part(vector, 0, half), e.part(vector, half, half));
  }
  return e.make<vector::ExtractOp>(vector, 0);
}

} // namespace nicolo
