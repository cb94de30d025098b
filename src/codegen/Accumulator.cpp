// The steps of a reduction.
#include "codegen/Accumulator.h"

#include "codegen/Arithmetic.h"
#include "codegen/BlockedSum.h"

using namespace mlir;
using Compare = arith::CmpFPredicate;

namespace nicolo {

Accumulator::Accumulator(KernelEmitter &e, core::ReduceOp op, int64_t lanes, bool sharesLanes)
    : e(e), fn(op.getFn()), type(elementOf(op)), lanes(lanes),
      sharesLanes(sharesLanes && lanes > 1),
      keepsNan(isFloat(type) && (fn == Fn::Min || fn == Fn::Max)) {}

Value Accumulator::identity() const {
  return e.splat(e.immediate(type, identityOf(fn, type)), lanes);
}

Values Accumulator::start() const { return Values(keepsNan ? 2 : 1, identity()); }

Value Accumulator::combine(Value total, Value term) const {
  if (!keepsNan)
    return emitFunction(e, fn, type, {total, term});
  return e.make<arith::SelectOp>(
      e.make<arith::CmpFOp>(fn == Fn::Min ? Compare::OLT : Compare::OGT, term, total), term, total);
}

Values Accumulator::add(ValueRange state, Value term) const {
  term = e.splat(term, lanes);
  if (sharesLanes && e.lanes().mask)
    term = e.make<arith::SelectOp>(e.lanes().mask, term, identity());
  Values next{combine(state[0], term)};
  if (keepsNan)
    next.push_back(
        e.make<arith::SelectOp>(e.make<arith::CmpFOp>(Compare::UNO, term, term), term, state[1]));
  return next;
}

Value Accumulator::finish(ValueRange state) const {
  Value total = state[0];
  if (sharesLanes)
    total = reduceLanes(e, total, [&](Value a, Value b) { return combine(a, b); });
  if (!keepsNan)
    return total;
  Value hasNan = e.make<arith::CmpFOp>(Compare::UNO, state[1], state[1]);
  if (sharesLanes)
    hasNan = anyLane(e, hasNan);
  return e.make<arith::SelectOp>(hasNan, e.real(total.getType(), NAN), total);
}

Value Accumulator::run(ArrayRef<Dim> index, int64_t count, Emitter::Body step) const {
  return finish(fn == Fn::Add && type == ElementType::F32
                    ? sumInBlocks(e, index, count, start(), step)
                    : e.loops(index, count, start(), step));
}

} // namespace nicolo
