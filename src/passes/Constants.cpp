// The analysis of constant values, with its cap on growth.
#include "passes/Constants.h"

#include "core/Access.h"

using namespace mlir;

namespace nicolo {

/// Enough to widen 4-bit weights to f32 and pad them, and to make a table of positions.
static double mostBytes(double sourceBytes) { return 32 * sourceBytes + (1 << 20); }

static double bytesOf(Value value) {
  return nominal(shapeOf(value)) * static_cast<double>(byteWidth(elementOf(value)));
}

/// Products are packed for the target, and so cannot run on the host.
static bool multiplies(Operation *op) {
  return op
      ->walk([](Operation *inner) {
        return isa<core::MatMulOp, core::ConvOp>(inner) || isTuned(inner) ? WalkResult::interrupt()
                                                                          : WalkResult::advance();
      })
      .wasInterrupted();
}

std::optional<double> Constants::analyse(Operation *op) {
  if (isa<core::ConstantOp>(op)) {
    weightBytes += bytesOf(op->getResult(0));
    return bytesOf(op->getResult(0));
  }
  bool isStatic = true;
  walkDims(op, [&](const Dim &dim) {
    isStatic &= !dim.contains(AtomKind::Size) && !dim.contains(AtomKind::Value);
  });
  if (!isStatic)
    return std::nullopt;
  // Pieces that are joined add up, unless they repeat. Other inputs may come from the same weights.
  bool joins = isa<core::ConcatOp>(op) || destinationOf(op);
  double source = 0, own = bytesOf(op->getResult(0));
  for (Value input : inputsOf(op)) {
    std::optional<double> bytes = known.lookup(input);
    if (!bytes)
      return std::nullopt;
    source = joins ? std::min(source + *bytes, weightBytes) : std::max(source, *bytes);
  }
  bool isPartlyFilled =
      isa<core::EmptyOp>(op) || llvm::any_of(op->getUsers(), [&](Operation *user) {
        return destinationOf(user) == op->getResult(0) && destinationOf(op);
      });
  // The terms of a sum are never stored, and only take time.
  if (auto sum = op->hasOneUse() ? dyn_cast<core::ReduceOp>(*op->user_begin()) : nullptr;
      sum && isa<core::MapOp>(op))
    own = std::max(bytesOf(sum), own / 32);
  return isPartlyFilled || own <= mostBytes(source) ? std::optional(source) : std::nullopt;
}

std::optional<double> Constants::sourceBytes(Value value) {
  // Graphs can be too deep for recursion.
  SmallVector<Value> pending{value};
  while (!pending.empty()) {
    Value next = pending.back();
    Operation *op = next.getDefiningOp();
    if (!op || !isa<core::TensorType>(next.getType()) ||
        !(wouldOpBeTriviallyDead(op) || isa<core::EmptyOp>(op)) || multiplies(op))
      known.try_emplace(next);
    if (!known.contains(next)) {
      size_t before = pending.size();
      llvm::copy_if(inputsOf(op), std::back_inserter(pending),
                    [&](Value input) { return !known.contains(input); });
      if (pending.size() > before)
        continue;
      std::optional<double> bytes = analyse(op);
      known[next] = bytes;
    }
    pending.pop_back();
  }
  return known.lookup(value);
}

} // namespace nicolo
