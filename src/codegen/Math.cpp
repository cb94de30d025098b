// Picks the code for each function of floats: an instruction, a polynomial or a call of libm.
#include "codegen/Real.h"

using namespace mlir;

namespace nicolo {
namespace {

Value callLibm(Emitter &e, Fn fn, ValueRange operands) {
  Type type = operands[0].getType(), element = getElementTypeOrSelf(type);
  std::string name =
      (fn == Fn::Rem ? "fmod" : stringifyFn(fn).str()) + (element.isF32() ? "f" : "");
  operands = operands.take_front(fn == Fn::Pow || fn == Fn::Rem ? 2 : 1);
  auto vector = dyn_cast<VectorType>(type);
  if (!vector)
    return e.call(name, operands, element);
  // The lanes go through memory, so that there is one call in a loop.
  int64_t width = element.getIntOrFloatBitWidth() / 8;
  Values slots;
  for (Value operand : operands)
    e.write(operand, slots.emplace_back(e.stack(vector.getNumElements() * width)));
  e.loop(0, vector.getNumElements(), [&](const Dim &lane) {
    auto scalars = llvm::map_to_vector(
        slots, [&](Value slot) { return e.read(element, e.advance(slot, lane * width)); });
    e.write(e.call(name, scalars, element), e.advance(slots[0], lane * width));
  });
  return e.read(type, slots[0]);
}

/// `near`, but libm's result in the lanes that are out of its reach.
Value unlessFar(Real near, Value isFar, Fn fn, ValueRange operands) {
  Emitter &e = near.emitter();
  return e.branch(
      anyLane(e, isFar), Value(near).getType(),
      [&] { return Values{near.unless(isFar, near.like(callLibm(e, fn, operands)))}; },
      [&] { return Values{near}; })[0];
}

Value circular(Fn fn, Real x) {
  Real near = x.isDouble() || fn == Fn::Tan
                  ? doubles::circular(fn, x.to(ElementType::F64)).to(x.type())
                  : floats::sineOrCosine(fn, x);
  return unlessFar(near, x.abs() > mostAngle, fn, Value(x));
}

/// In f64, a short quotient and its product with an f32 are exact.
Value floatRemainder(Real x, Real y) {
  Real a = x.to(ElementType::F64), b = y.to(ElementType::F64), quotient = (a / b).trunc();
  Real rest = (a - quotient * b).to(ElementType::F32).withSignOf(x);
  Value isFar = x.emitter().make<arith::OrIOp>(quotient.abs() > 0x1p28, y.abs().equals(INFINITY));
  return unlessFar(rest, isFar, Fn::Rem, {x, y});
}

Value ofFloat(Fn fn, Real x, Real y) {
  Emitter &e = x.emitter();
  switch (fn) {
  case Fn::Rem: return floatRemainder(x, y);
  case Fn::Pow: return widened::pow(x, y);
  case Fn::Exp: return floats::exp(x);
  case Fn::Expm1: return e.make<math::ExpM1Op>(Value(x));
  case Fn::Log: return floats::log(x);
  case Fn::Log1p: return e.make<math::Log1pOp>(Value(x));
  case Fn::Erf: return floats::erf(x);
  case Fn::Sigmoid: return floats::sigmoid(x);
  case Fn::Sin:
  case Fn::Cos:
  case Fn::Tan: return circular(fn, x);
  case Fn::Asin:
  case Fn::Acos: return floats::arcSineOrCosine(fn, x);
  case Fn::Atan: return floats::atan(x);
  case Fn::Tanh: return e.make<math::TanhOp>(Value(x));
  default: return widened::hyperbolic(fn, x);
  }
}

Value ofDouble(Fn fn, Real x, Real y) {
  switch (fn) {
  case Fn::Exp: return doubles::exp(x);
  case Fn::Expm1: return doubles::expm1(x);
  case Fn::Log: return doubles::log(x);
  case Fn::Log1p: return doubles::log1p(x);
  case Fn::Sin:
  case Fn::Cos: return circular(fn, x);
  case Fn::Tanh: return doubles::tanh(x);
  case Fn::Sigmoid: return 1 / (1 + doubles::exp(-x));
  default: return callLibm(x.emitter(), fn, {x, y});
  }
}

} // namespace

Value emitMath(Emitter &e, Fn fn, ValueRange operands) {
  Value given = operands[0];
  Real x(e, given), y(e, operands.back());
  switch (fn) {
  case Fn::Floor: return e.make<math::FloorOp>(given);
  case Fn::Ceil: return e.make<math::CeilOp>(given);
  case Fn::Round: return e.make<math::RoundEvenOp>(given);
  case Fn::Trunc: return e.make<math::TruncOp>(given);
  case Fn::Sqrt: return e.make<math::SqrtOp>(given);

  default: return x.isDouble() ? ofDouble(fn, x, y) : ofFloat(fn, x, y);
  }
}

} // namespace nicolo
