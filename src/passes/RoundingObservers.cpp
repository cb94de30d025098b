// One backward sweep from the observers to all values that reach them.
#include "passes/RoundingObservers.h"

#include "core/Evaluate.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace nicolo {

/// Whether a comparison only looks for NaN or infinity.
static bool isFinitenessTest(core::MapOp op) {
  return op.getInputs()[0] == op.getInputs()[1] || llvm::any_of(op.getInputs(), [](Value input) {
           return std::isinf(splatValue(input).value_or(0));
         });
}

static bool isObserver(Operation *op) {
  // Runtime kernels and control flow may do anything with a value.
  if (isa<core::BoxOp>(op))
    return llvm::any_of(op->getUsers(),
                        [](Operation *user) { return isa<core::CoreDialect>(user->getDialect()); });
  auto map = dyn_cast<core::MapOp>(op);
  if (!map)
    return false;
  switch (map.getFn()) {
  case Fn::Cast: return !isReal(elementOf(map));
  case Fn::Equal:
  case Fn::Less:
  case Fn::LessEqual: return !isFinitenessTest(map);
  case Fn::Bitcast:
  case Fn::Rem:
  case Fn::Floor:
  case Fn::Ceil:
  case Fn::Round:
  case Fn::Trunc: return true;
  default: return false;
  }
}

RoundingObservers::RoundingObservers(ModuleOp module) {
  module.walk<WalkOrder::PreOrder, ReverseIterator>([&](Operation *op) {
    auto map = dyn_cast<core::MapOp>(op);
    bool isTranscendental = map && map.getFn() >= Fn::Exp;
    Operation *owner = isa<core::YieldOp>(op) ? op->getParentOp() : op;
    bool hasObservedResult =
        llvm::any_of(owner->getResults(), [&](Value result) { return isObserved(result); });
    if (isObserver(op) || (hasObservedResult && !isTranscendental))
      observed.insert_range(op->getOperands());
  });
}

} // namespace nicolo
