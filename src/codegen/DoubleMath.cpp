// Transcendental functions in f64, as Taylor series, and the functions of f32 that are built on
// them. A constant that multiplies a whole number comes in short parts, whose products are exact
// with or without a fused multiply-add.
#include "codegen/Real.h"

#include <numbers>

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {
namespace {

constexpr double ln2Head = 0x1.62e42feep-1, ln2Tail = 0x1.a39ef35793c76p-33;

/// The sum of x^n / (first + n step)! over `count` terms.
Real overFactorials(Real x, int first, int step, int count) {
  return x.polynomial(llvm::map_to_vector(
      llvm::seq(count), [&](int n) { return 1 / std::tgamma(first + n * step + 1); }));
}

/// e^x as 2^n (1 + excess). The series is cut to what a result of type `precision` needs.
struct Exponential {
  Exponential(Real given, ElementType precision)
      : x(given.atLeast(-746).atMost(710)), shifted(x.fma(std::numbers::log2e, x.rounder())),
        n(shifted - x.rounder()) {
    Real head = n.fma(-ln2Head, x), tail = n * -ln2Tail, rest = head + tail;
    excess = head + (rest * rest).fma(overFactorials(rest, 2, 1, precision == F64 ? 12 : 8), tail);
  }

  Real value() const { return (1 + excess).scaled(shifted); }
  Real minusOne() const {
    Real inverse = (x.rounder() - n.atLeast(-60).atMost(60)).powerOfTwo();
    return (excess + (1 - inverse)).scaled(shifted).unless(n < -60, -1).withSignOf(x);
  }

  Real x, shifted, n, excess = 0;
};

/// log x, plus a tiny `correction`. With x = 2^n (1 + f) and s = f / (2 + f), log(1 + f) is
/// 2 atanh s.
Real logarithm(Real x, ElementType precision, std::optional<Real> correction = {}) {
  constexpr auto least = std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2),
                 one = std::bit_cast<uint64_t>(1.0), fraction = (uint64_t{1} << 52) - 1;
  Value isTiny = precision == F64 ? x < 0x1p-1022 : Value();
  Real moved = (isTiny ? x.unless(isTiny, x * 0x1p54) : x).onBits(Fn::Add, one - least);
  Real n = moved.onBits(Fn::ShiftRight, 52).onBits(Fn::BitOr, std::bit_cast<uint64_t>(0x1p52)) -
           (0x1p52 + 1023);
  if (isTiny)
    n = n.unless(isTiny, n - 54);
  Real f = moved.onBits(Fn::BitAnd, fraction).onBits(Fn::Add, least) - 1;
  Real s = f / (2 + f), square = s * s, half = 0.5 * f * f;
  Real series = square.polynomial(llvm::map_to_vector(llvm::seq(precision == F64 ? 10 : 6),
                                                      [](int k) { return 2.0 / (2 * k + 3); }));
  Real small = correction ? n.fma(ln2Tail, *correction) : n * ln2Tail;
  Real result = n.fma(ln2Head, s.fma(square.fma(series, half), small) - half + f);
  return x.unless(x < INFINITY, result).unless(x.equals(0), -INFINITY).unless(x < 0, NAN);
}

} // namespace

Real doubles::exp(Real x) { return Exponential(x, F64).value(); }
Real doubles::expm1(Real x) { return Exponential(x, F64).minusOne(); }
Real doubles::log(Real x) { return logarithm(x, F64); }

Real doubles::log1p(Real x) {
  Real sum = 1 + x;
  return logarithm(sum, F64, (x - (sum - 1)) / sum).withSignOf(x);
}

Real doubles::tanh(Real x) {
  Real t = expm1(2 * x.abs().atMost(20));
  return (t / (t + 2)).withSignOf(x);
}

Real doubles::circular(Fn fn, Real x) {
  // |x| - n pi / 2, as rest + tail.
  Real a = x.abs(), shifted = a.fma(2 * std::numbers::inv_pi, 0x1.8p52), n = shifted - 0x1.8p52;
  Real rest = n.fma(-0x1.921fb544p0, a), tail = n * -0x1.b839a252049c1p-104;
  for (double part : {0x1.0b4611a6p-34, 0x1.3198a2ep-69}) {
    Real product = n * part, next = rest - product;
    tail = tail + (rest - next - product);
    rest = next;
  }
  Real square = rest * rest, half = 0.5 * square, head = 1 - half;
  Real sine = rest + (rest * -square).fma(overFactorials(-square, 3, 2, 8), tail * head);
  Real cosine = head + (1 - head - half +
                        (square * square).fma(overFactorials(-square, 4, 2, 7), -rest * tail));

  if (fn == Fn::Cos)
    shifted = shifted + 1;
  Real odd = shifted.onBits(Fn::ShiftLeft, 63);
  Value isOdd = odd.onBits(Fn::BitOr, std::bit_cast<uint64_t>(1.0)) < 0;
  Real value = sine.unless(isOdd, cosine);
  value = fn == Fn::Tan ? (value / cosine.unless(isOdd, sine)).flippedBy(odd)
                        : value.flippedBy(shifted.onBits(Fn::ShiftLeft, 62));
  return fn == Fn::Cos ? value : value.flippedBy(x);
}

Real widened::pow(Real x, Real y) {
  Real a = x.abs();
  Real size = Exponential(y.to(F64) * logarithm(a.to(F64), F32), F32).value().to(F32);
  size = size.unless(a.equals(1), 1).unless(y.equals(0), 1);
  Real half = 0.5 * y;
  Real ofWhole = size.withSignOf(x).unless(half.trunc().equals(half), size);
  Real ofFraction = size.unless(x < 0, NAN).unless(x.equals(-INFINITY), size);
  return ofFraction.unless(y.trunc().equals(y), ofWhole);
}

Real widened::hyperbolic(Fn fn, Real x) {
  Real wide = x.to(F64), a = wide.abs();
  if (fn == Fn::Acosh)
    return logarithm(a + a.fma(a, -1).sqrt(), F32).to(F32).unless(x < 1, NAN);
  if (fn == Fn::Cosh || fn == Fn::Sinh) {
    Real t = Exponential(a.atMost(100), F32).minusOne(), drop = t / (t + 1);
    return fn == Fn::Cosh ? (0.5 * t).fma(drop, 1).to(F32)
                          : (0.5 * (t + drop)).to(F32).withSignOf(x);
  }
  Real size = fn == Fn::Asinh ? logarithm(a + a.fma(a, 1).sqrt(), F32)
                              : 0.5 * logarithm((1 + a) / (1 - a), F32);
  return size.to(F32).withSignOf(x).unless(x.abs() < 0x1p-14, x);
}

} // namespace nicolo
