// Arithmetic, comparison and logic.
#include "core/Symbols.h"
#include "ops/Builder.h"

#include <numeric>

using namespace mlir;

namespace nicolo::ops {
namespace {

Tensor applied(Builder &b, Operation *op, Fn fn) {
  Tensors inputs = b[op->getOperands()];
  return map(fn, Index(inputs.begin(), inputs.end()));
}

Tensor combined(Builder &b, Operation *op, Fn fn) {
  Tensors inputs = expandToCommonShape(b[op->getOperands()]);
  return std::accumulate(inputs.begin() + 1, inputs.end(), inputs[0],
                         [&](const Tensor &x, const Tensor &y) { return map(fn, {x, y}); });
}

/// By squaring, over the bits of the exponent. Larger exponents overflow unless |x| <= 1.
Tensor integerPower(const Tensor &x, const Tensor &exponent) {
  Tensor result = x.graph().scalar(1, x.type()), factor = x;
  Tensor reduced = where(exponent > 63, 64 + (exponent & 1), abs(exponent));
  for (int bit = 0; bit < 7; ++bit, factor = factor * factor)
    result = where(equal((reduced >> bit) & 1, 1), result * factor, result);
  return where(exponent < 0, where(equal(abs(x), 1), where(equal(exponent & 1, 1), x, 1), 0),
               result);
}

/// Multiplies out a small whole exponent.
Tensor smallPower(const Tensor &x, int exponent) {
  if (exponent == 1)
    return x;
  Tensor half = smallPower(x, exponent / 2);
  return exponent % 2 ? half * half * x : half * half;
}

} // namespace

#define NICOLO_MAP(name, Op, fn)                                                                   \
  Results name(Builder &b, onnx::Op op) { return applied(b, op, Fn::fn); }
NICOLO_MAP(add, AddOp, Add)
NICOLO_MAP(sub, SubOp, Sub)
NICOLO_MAP(mul, MulOp, Mul)
NICOLO_MAP(div, DivOp, Div)
NICOLO_MAP(neg, NegOp, Neg)
NICOLO_MAP(abs, AbsOp, Abs)
NICOLO_MAP(less, LessOp, Less)
NICOLO_MAP(lessOrEqual, LessOrEqualOp, LessEqual)
NICOLO_MAP(and_, AndOp, BitAnd)
NICOLO_MAP(or_, OrOp, BitOr)
NICOLO_MAP(xor_, XorOp, BitXor)
NICOLO_MAP(bitwiseAnd, BitwiseAndOp, BitAnd)
NICOLO_MAP(bitwiseOr, BitwiseOrOp, BitOr)
NICOLO_MAP(bitwiseXor, BitwiseXorOp, BitXor)
NICOLO_MAP(floor, FloorOp, Floor)
NICOLO_MAP(ceil, CeilOp, Ceil)
NICOLO_MAP(round, RoundOp, Round)
NICOLO_MAP(sqrt, SqrtOp, Sqrt)
NICOLO_MAP(exp, ExpOp, Exp)
NICOLO_MAP(expm1, Expm1Op, Expm1)
NICOLO_MAP(log, LogOp, Log)
NICOLO_MAP(log1p, Log1pOp, Log1p)
NICOLO_MAP(sigmoid, SigmoidOp, Sigmoid)
NICOLO_MAP(sin, SinOp, Sin)
NICOLO_MAP(cos, CosOp, Cos)
NICOLO_MAP(tan, TanOp, Tan)
NICOLO_MAP(asin, AsinOp, Asin)
NICOLO_MAP(acos, AcosOp, Acos)
NICOLO_MAP(atan, AtanOp, Atan)
NICOLO_MAP(sinh, SinhOp, Sinh)
NICOLO_MAP(cosh, CoshOp, Cosh)
NICOLO_MAP(tanh, TanhOp, Tanh)
NICOLO_MAP(asinh, AsinhOp, Asinh)
NICOLO_MAP(acosh, AcoshOp, Acosh)
NICOLO_MAP(atanh, AtanhOp, Atanh)
#undef NICOLO_MAP

Results erf(Builder &b, onnx::ErfOp op) {
  Tensor x = b[op.getInput()];
  return isFloat(x.type()) ? erf(x) : cast(erf(cast(x, ElementType::F32)), x.type());
}

Results sum(Builder &b, onnx::SumOp op) { return combined(b, op, Fn::Add); }
Results min(Builder &b, onnx::MinOp op) { return combined(b, op, Fn::Min); }
Results max(Builder &b, onnx::MaxOp op) { return combined(b, op, Fn::Max); }
Results mean(Builder &b, onnx::MeanOp op) {
  return combined(b, op, Fn::Add) / op->getNumOperands();
}

Results equal(Builder &b, onnx::EqualOp op) { return applied(b, op, Fn::Equal); }
Results greater(Builder &b, onnx::GreaterOp op) { return b[op.getA()] > b[op.getB()]; }
Results greaterOrEqual(Builder &b, onnx::GreaterOrEqualOp op) {
  return b[op.getA()] >= b[op.getB()];
}
Results not_(Builder &b, onnx::NotOp op) { return ~b[op.getX()]; }
Results bitwiseNot(Builder &b, onnx::BitwiseNotOp op) { return ~b[op.getX()]; }
Results reciprocal(Builder &b, onnx::ReciprocalOp op) { return 1 / b[op.getX()]; }
Results isNaN(Builder &b, onnx::IsNaNOp op) { return isNan(b[op.getX()]); }

Results where(Builder &b, onnx::WhereOp op) {
  return where(b[op.getCondition()], b[op.getX()], b[op.getY()]);
}

Results isInf(Builder &b, onnx::IsInfOp op) {
  Tensor x = b[op.getX()];
  return (equal(x, INFINITY) & (op.getDetectPositive() != 0)) |
         (equal(x, -INFINITY) & (op.getDetectNegative() != 0));
}

Results sign(Builder &b, onnx::SignOp op) {
  Tensor x = b[op.getInput()];
  return where(x > 0, 1, where(x < 0, -1, x));
}

Results clip(Builder &b, onnx::ClipOp op) {
  Tensor x = b[op.getInput()], low = b[op.getMin()], high = b[op.getMax()];
  x = low ? max(x, reshape(low, {})) : x;
  return high ? min(x, reshape(high, {})) : x;
}

Results bitShift(Builder &b, onnx::BitShiftOp op) {
  StringRef direction = op.getDirection();
  requireSupported(direction == "LEFT" || direction == "RIGHT", "there is no direction '",
                   direction, "'");
  return applied(b, op, direction == "LEFT" ? Fn::ShiftLeft : Fn::ShiftRight);
}

Results mod(Builder &b, onnx::ModOp op) {
  Tensor divisor = b[op.getB()], rest = b[op.getA()] % divisor;
  if (op.getFmod())
    return rest;
  return where(((rest < 0) & (divisor > 0)) | ((rest > 0) & (divisor < 0)), rest + divisor, rest);
}

Results pow(Builder &b, onnx::PowOp op) {
  Tensor x = b[op.getX()], y = b[op.getY()];
  if (std::optional<SmallVector<double>> known =
          y.size() == 1 ? Graph::constantFloats(y) : std::nullopt) {
    double exponent = known->front();
    if (exponent >= 1 && exponent <= 4 && exponent == std::floor(exponent))
      return withRank(smallPower(x, int(exponent)), std::max(x.rank(), y.rank()));
    // A square root differs from this power at -0 and -infinity.
    if (exponent == 0.5 && isFloat(x.type()))
      return withRank(where(equal(x, -INFINITY), INFINITY, abs(sqrt(x))),
                      std::max(x.rank(), y.rank()));
  }
  if (isInteger(x.type()) && isInteger(y.type()))
    return integerPower(x, cast(y, ElementType::I64));
  ElementType common = arithmeticType(x.type()) == arithmeticType(y.type())
                           ? arithmeticType(x.type())
                           : ElementType::F64;
  return cast(pow(cast(x, common), cast(y, common)), arithmeticType(x.type()));
}

} // namespace nicolo::ops
