// Floats in generated code, with operators, so that formulas read as formulas.
#pragma once

#include "codegen/Arithmetic.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace nicolo {

/// An f32 or f64, or a vector of them. A number beside it takes its type.
class Real {
public:
  Real(Emitter &e, mlir::Value value) : e(&e), value(value) {}
  /// Only as an operand beside a Real that has a value.
  Real(double number) : number(number) {}
  operator mlir::Value() const { return value; }

  Emitter &emitter() const { return *e; }
  bool isDouble() const { return mlir::getElementTypeOrSelf(value).isF64(); }
  ElementType type() const { return isDouble() ? ElementType::F64 : ElementType::F32; }
  Real like(mlir::Value other) const { return {*e, other}; }
  Real to(ElementType other) const { return like(emitCast(*e, value, type(), other)); }

  friend Real operator+(Real a, Real b) { return apply(Fn::Add, a, b); }
  friend Real operator-(Real a, Real b) { return apply(Fn::Sub, a, b); }
  friend Real operator*(Real a, Real b) { return apply(Fn::Mul, a, b); }
  friend Real operator/(Real a, Real b) { return apply(Fn::Div, a, b); }
  friend Real operator-(Real a) { return apply(Fn::Neg, a, a); }
  friend mlir::Value operator<(Real a, Real b) { return apply(Fn::Less, a, b); }
  friend mlir::Value operator>(Real a, Real b) { return b < a; }
  mlir::Value equals(Real other) const { return apply(Fn::Equal, *this, other); }

  /// These three keep NaN.
  Real atLeast(double bound) const { return apply(Fn::Max, *this, bound); }
  Real atMost(double bound) const { return apply(Fn::Min, *this, bound); }
  Real abs() const { return apply(Fn::Abs, *this, *this); }
  Real sqrt() const { return apply(Fn::Sqrt, *this, *this); }
  Real trunc() const { return apply(Fn::Trunc, *this, *this); }
  Real withSignOf(Real other) const {
    return like(e->make<mlir::math::CopySignOp>(value, other.value));
  }
  /// This times `factor` plus `term`, fused if the CPU can.
  Real fma(Real factor, Real term) const {
    return like(e->make<mlir::math::FmaOp>(value, own(factor), own(term)));
  }
  /// This, or `other` where `condition` holds.
  Real unless(mlir::Value condition, Real other) const {
    return like(e->make<mlir::arith::SelectOp>(condition, own(other), value));
  }
  /// Coefficients start with the constant one.
  Real polynomial(llvm::ArrayRef<double> coefficients) const {
    Real sum = like(own(coefficients.back()));
    for (double coefficient : llvm::reverse(coefficients.drop_back()))
      sum = sum.fma(*this, coefficient);
    return sum;
  }

  /// `fn` of the bits, as an unsigned integer, and `operand`.
  Real onBits(Fn fn, uint64_t operand) const {
    mlir::Value bits = emitBitcast(*e, value, bitsType());
    return fromBits(fn, bits, e->constant(bits.getType(), int64_t(operand)));
  }
  /// Flips the sign where that of `other` is set.
  Real flippedBy(Real other) const {
    Real sign = other.onBits(Fn::BitAnd, isDouble() ? 1ULL << 63 : 1ULL << 31);
    return fromBits(Fn::BitXor, emitBitcast(*e, value, bitsType()),
                    emitBitcast(*e, sign, bitsType()));
  }

  /// Adding this rounds to a whole number n, and leaves the biased exponent of 2^n in the low bits.
  double rounder() const { return isDouble() ? 0x1.8p52 + 1023 : 0x1.8p23 + 127; }
  /// 2^n, where this is n plus the rounder.
  Real powerOfTwo() const { return onBits(Fn::ShiftLeft, isDouble() ? 52 : 23); }
  /// This times 2^n, given n plus the rounder. 2^n may not be a normal number, but its halves are.
  Real scaled(Real shifted) const {
    Real half = (shifted - rounder()).fma(0.5, rounder());
    return *this * half.powerOfTwo() * (shifted - (half - rounder())).powerOfTwo();
  }

private:
  static Real apply(Fn fn, Real a, Real b) {
    Real given = a.e ? a : b;
    return given.like(emitFunction(*given.e, fn, given.type(), {given.own(a), given.own(b)}));
  }
  mlir::Value own(Real other) const {
    return other.e ? other.value : e->real(value.getType(), other.number);
  }
  ElementType bitsType() const { return isDouble() ? ElementType::U64 : ElementType::U32; }
  Real fromBits(Fn fn, mlir::Value a, mlir::Value b) const {
    return like(emitBitcast(*e, emitFunction(*e, fn, bitsType(), {a, b}), type()));
  }

  Emitter *e = nullptr;
  mlir::Value value;
  double number = 0;
};

/// Sines and cosines take angles up to this.
constexpr double mostAngle = 0x1p20;

/// Polynomials in f32. These are within 4 ulp.
namespace floats {
Real exp(Real x);
Real log(Real x);
Real erf(Real x);
Real sineOrCosine(Fn fn, Real x);
Real arcSineOrCosine(Fn fn, Real x);
Real atan(Real x);
/// Within 4 ulp, and for a negative x up to |x| more.
Real sigmoid(Real x);
} // namespace floats

/// Series in f64.
namespace doubles {
/// Within 1 ulp.
Real exp(Real x);
Real log(Real x);
Real log1p(Real x);
/// Sin and Cos within 1 ulp, and Tan within 3.
Real circular(Fn fn, Real x);
/// Within 3 ulp.
Real expm1(Real x);
Real tanh(Real x);
} // namespace doubles

/// Functions of f32 that work in f64, and so are within 1 ulp.
namespace widened {
Real pow(Real x, Real y);
/// Sinh, Cosh and the three inverses.
Real hyperbolic(Fn fn, Real x);
} // namespace widened

} // namespace nicolo
