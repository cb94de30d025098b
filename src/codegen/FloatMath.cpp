// Transcendental functions of f32, as polynomials that are fitted for the least relative error.
#include "codegen/Real.h"

#include <numbers>

using namespace mlir;
using namespace std::numbers;

namespace nicolo::floats {

/// `quarters` times pi / 2, minus `x`, with the part of the constant that f32 cannot hold.
static Real turnsMinus(int quarters, Real x) {
  double exact = quarters * pi / 2, head = static_cast<float>(exact);
  return head - (x - (exact - head));
}

/// Within 2 ulp, with subnormal results.
Real exp(Real x) {
  Emitter &e = x.emitter();
  x = x.atLeast(-104).atMost(89);
  Real shifted = x.fma(log2e, x.rounder()), n = shifted - x.rounder();
  // ln 2 in two parts, so that n times the first is exact.
  Real rest = n.fma(0x1.62e4p-1 - ln2, n.fma(-0x1.62e4p-1, x));
  Real power = rest.polynomial({1, 1, 0.49999228, 0.16667116, 0.0418905, 0.008312511});
  auto vector = dyn_cast<VectorType>(Value(x).getType());
  if (!e.target.hasScaling || !vector || vector.getNumElements() < 16)
    return power.scaled(shifted);
  Value allLanes = e.constant(e.builder.getI16Type(), -1),
        usualRounding = e.constant(e.builder.getI32Type(), 4);
  return x.like(e.joined(
      llvm::map_to_vector(llvm::seq(vector.getNumElements() / 16), [&](int64_t part) -> Value {
        Value own = e.part(power, 16 * part, 16);
        return e
            .make<LLVM::CallIntrinsicOp>(
                own.getType(), e.builder.getStringAttr("llvm.x86.avx512.mask.scalef.ps.512"),
                ValueRange{own, e.part(n, 16 * part, 16), own, allLanes, usualRounding})
            .getResults();
      })));
}

/// MLIR's polynomial does not handle subnormal numbers, so they are scaled first.
Real log(Real x) {
  Value isTiny = x < 0x1p-126;
  Real scaled = x.like(x.emitter().make<math::LogOp>(Value(x.unless(isTiny, x * 0x1p32))));
  return scaled.unless(isTiny, scaled - 32 * ln2);
}

/// 1 - 2^(|x| p(|x|)). Near 0, where 2^n is 1, nothing cancels.
Real erf(Real x) {
  Real a = x.abs().atMost(3.95);
  Real slope = a.polynomial({-1.627907, -0.91844344, -0.14833027, 0.02787695, -0.00029960304,
                             -0.0018034368, 0.0005486456, -0.00005856719});
  Real shifted = a.fma(slope, x.rounder()), rest = a.fma(slope, x.rounder() - shifted);
  Real deficit = rest * rest.polynomial({-0.6931472, -0.24022648, -0.055503324, -0.009618436,
                                         -0.0013398852, -0.00015353599});
  Real scale = shifted.powerOfTwo();
  return scale.fma(deficit, 1 - scale).withSignOf(x);
}

/// With e^-x = 2^n 2^r, Padé's quotient for 2^r shares the sigmoid's own division. At the bounds,
/// 2^n is infinite or 0.
Real sigmoid(Real x) {
  x = x.atLeast(-88.7).atMost(88);
  Real shifted = x.fma(-log2e, x.rounder()), r = x.fma(-log2e, x.rounder() - shifted);
  Real square = r * r, even = square.fma(ln2 * ln2 / 10, 1),
       odd = square.fma(ln2 * ln2 * ln2 / 120, ln2 / 2);
  Real below = (-r).fma(odd, even);
  return below / shifted.powerOfTwo().fma(r.fma(odd, even), below);
}

Real sineOrCosine(Fn fn, Real x) {
  // x - n pi in f64, where n is whole for the sine and halfway between for the cosine.
  Emitter &e = x.emitter();
  Real wide = x.to(ElementType::F64);
  double turn = fn == Fn::Cos ? 0.5 : 0;
  Real shifted = wide.fma(inv_pi, turn) + 0x1.8p52, n = shifted - 0x1.8p52 - turn;
  constexpr double head = 0x1.921fb544p1, tail = 0x1.0b4611a626331p-33;
  Real rest = n.fma(-tail, n.fma(-head, wide)).to(ElementType::F32);
  Real value =
      rest * (rest * rest).polynomial({1, -0.1666666, 0.008333065, -0.00019809474, 2.6054813e-6});
  Value count =
      emitCast(e, emitBitcast(e, shifted, ElementType::U64), ElementType::U64, ElementType::U32);
  return value.flippedBy(x.like(emitBitcast(e, count, ElementType::F32)).onBits(Fn::ShiftLeft, 31));
}

/// Beyond 1/2, by acos a = 2 asin sqrt((1 - a) / 2).
Real arcSineOrCosine(Fn fn, Real x) {
  Real a = x.abs();
  Value isSteep = a > 0.5;
  Real square = (a * a).unless(isSteep, a.fma(-0.5, 0.5)), sine = a.unless(isSteep, square.sqrt());
  Real angle =
      (sine * square)
          .fma(square.polynomial({0.16666752, 0.074952975, 0.04547038, 0.024179503, 0.04216633}),
               sine);
  Real twice = angle + angle;
  if (fn == Fn::Asin)
    return angle.unless(isSteep, turnsMinus(1, twice)).withSignOf(x);
  return turnsMinus(1, angle.withSignOf(x))
      .unless(isSteep, twice.unless(x < 0, turnsMinus(2, twice)));
}

Real atan(Real x) {
  Real a = x.abs();
  Value isSteep = a > 1;
  Real slope = a.unless(isSteep, 1 / a), square = slope * slope;
  Real angle = (slope * square)
                   .fma(square.polynomial({-0.33333153, 0.19993773, -0.14211056, 0.10666004,
                                           -0.075522125, 0.043211833, -0.01636791, 0.0029206877}),
                        slope);
  return angle.unless(isSteep, turnsMinus(1, angle)).withSignOf(x);
}

} // namespace nicolo::floats
