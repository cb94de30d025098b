// Scales the rows of a left operand for paired sums, and undoes that in the results.
#include "codegen/PairedRows.h"

#include "codegen/Arithmetic.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {

/// Rows whose mean square lies within 2^-60 to 2^60 can be paired.
constexpr int64_t mostExponent = 60;

PairedRows::PairedRows(KernelEmitter &e, core::ProductOp op, int64_t steps, int64_t mostRows)
    : e(e), layout{steps, shapeOf(op.getBalance())[0].constantTerm() / 2 - steps},
      pitch(int64_t(llvm::alignTo(4 * (steps + 1), 64)) | 64),
      vector(VectorType::get(e.target.lanes(), e.typeOf(F32))),
      balance(e.memoryOf(op.getBalance())), rows(e.scratch(mostRows * pitch)),
      squares(e.scratch(mostRows * e.target.vectorBytes)), scales(e.scratch(4 * mostRows)),
      terms(e.scratch(4 * mostRows)), unfit(e.scratch(8 * (mostRows + 1))) {}

Value PairedRows::apply(Fn fn, Value a, Value b) {
  return emitFunction(e, fn, isa<FloatType>(getElementTypeOrSelf(a)) ? F32 : I32, {a, b});
}

void PairedRows::prepare(
    const Dim &count,
    llvm::function_ref<void(const Dim &, llvm::function_ref<void(const Stretch &)>)> stretches) {
  int64_t lanes = e.target.lanes();
  e.loop(0, count, [&](const Dim &number) {
    Value total = e.advance(squares, number * e.target.vectorBytes);
    e.write(e.constant(vector, 0), total);
    e.store(e.real(e.typeOf(F32), 0), row(number), F32, layout.steps);
    stretches(number, [&](const Stretch &stretch) {
      Dim k = e.tracer.newVariable({0, maxExtent}), step = stretch.firstStep + k;
      auto scale = [&](ValueRange sum) -> Values {
        Value x = apply(Fn::Mul, e.splat(e.load(stretch.start, F32, k * stretch.stride), lanes),
                        e.load(balance, F32, Balance::stepScales() + step));
        e.store(x, row(number), F32, step);
        return {e.make<math::FmaOp>(x, x, sum[0])};
      };
      e.write(e.vectorLoop(k, 0, stretch.length, lanes, mod(stretch.length, lanes) == 0,
                           e.read(vector, total), scale)[0],
              total);
    });
  });
  e.write(e.value(0), unfit);
  e.loop(0, count, [&](const Dim &number) { balanceRow(number); });
}

void PairedRows::balanceRow(const Dim &number) {
  int64_t lanes = e.target.lanes();
  Type i32 = e.typeOf(I32), f32 = e.typeOf(F32);
  auto integer = [&](int64_t value) { return e.constant(i32, value); };
  Value meanSquare =
      apply(Fn::Mul,
            reduceLanes(e, Fn::Add, F32,
                        e.read(vector, e.advance(squares, number * e.target.vectorBytes))),
            e.real(f32, 1 / double(layout.steps)));
  Value exponent = apply(
      Fn::Sub, apply(Fn::ShiftRight, emitBitcast(e, meanSquare, I32), integer(23)), integer(127));
  Value isModerate =
      apply(Fn::LessEqual, emitFunction(e, Fn::Abs, I32, exponent), integer(mostExponent));
  // The other rows are scaled as far as these, or the scaled weights could make a plain sum
  // overflow.
  Value clamped =
      apply(Fn::Max, apply(Fn::Min, exponent, integer(mostExponent)), integer(-mostExponent));
  Value half = apply(Fn::ShiftRight, apply(Fn::Add, clamped, integer(1)), integer(1));
  auto powerOfTwo = [&](Fn sign) {
    return emitBitcast(e, apply(Fn::ShiftLeft, apply(sign, integer(127), half), integer(23)), F32);
  };
  e.store(powerOfTwo(Fn::Add), scales, F32, number);

  Value factor = e.splat(powerOfTwo(Fn::Sub), lanes);
  Dim k = e.tracer.newIndex(Dim(layout.steps))[0];
  Values totals = e.loops(
      k, lanes, {e.constant(vector, 0), e.constant(vector, 0)}, [&](ValueRange sums) -> Values {
        Value x = apply(Fn::Mul, e.load(row(number), F32, k), factor),
              unscaledNext = e.load(row(number), F32, k + 1);
        e.store(x, row(number), F32, k);
        Value magnitude = e.make<math::AbsFOp>(x), ceiling = e.real(vector, Balance::rowCeiling);
        Value clipped =
            e.make<arith::SelectOp>(apply(Fn::Less, magnitude, ceiling), magnitude, ceiling);
        return {
            e.make<math::FmaOp>(apply(Fn::Mul, x, e.load(balance, F32, layout.pairStarts() + k)),
                                unscaledNext, sums[0]),
            apply(Fn::Add, sums[1], clipped)};
      });
  e.store(reduceLanes(e, Fn::Add, F32, apply(Fn::Mul, totals[0], factor)), terms, F32, number);
  Value isSpread = apply(Fn::LessEqual, e.load(balance, F32, layout.minClippedSum()),
                         reduceLanes(e, Fn::Add, F32, totals[1]));
  Dim isFit = e.name(emitCast(e, e.make<arith::AndIOp>(isModerate, isSpread), Bool, I64));
  e.store(e.value(e.name(e.load(unfit, I64, number)) + 1 - isFit), unfit, I64, number + 1);
}

Value PairedRows::canPair(const Dim &top, const Dim &height) {
  return emitFunction(e, Fn::Equal, I64,
                      {e.load(unfit, I64, top), e.load(unfit, I64, top + height)});
}

KernelEmitter::Correction PairedRows::correction(const Dim &number, Value isPaired) {
  Value weight = e.make<arith::SIToFPOp>(e.typeOf(F32), isPaired); // -1 or 0
  Value term = e.make<arith::SelectOp>(isPaired, e.load(terms, F32, number), weight);
  Value scale = e.load(scales, F32, number);
  return [=, this](Value sums, const Dim &column) {
    auto each = [&](Value scalar) { return e.splat(scalar, e.lanes().count); };
    Value own = e.make<math::FmaOp>(e.load(balance, F32, layout.columnTerms() + column),
                                    each(weight), sums);
    return apply(Fn::Mul, apply(Fn::Sub, own, each(term)),
                 apply(Fn::Mul, each(scale), e.load(balance, F32, layout.columnScales() + column)));
  };
}

} // namespace nicolo
