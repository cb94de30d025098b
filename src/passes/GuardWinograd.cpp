// Attaches the guards of core/WinogradGuard.h, which depend on the values of the folded filters.
#include "core/Indexing.h"
#include "core/WinogradGuard.h"
#include "passes/Fusion.h"
#include "passes/Passes.h"

#include "llvm/Support/Parallel.h"

using namespace mlir;

namespace nicolo {

static std::optional<std::vector<float>> computeGuard(core::WinogradOp op) {
  auto group = cast<core::GroupOp>(op->getParentOp());
  Value filter = group.getOperand(cast<BlockArgument>(op.getFilter()).getArgNumber());
  auto constant = stripAliases(filter).getDefiningOp<core::ConstantOp>();
  if (!constant)
    return std::nullopt;
  ArrayRef<char> bytes = constant.getValue().getBytes();
  return computeWinogradGuard({reinterpret_cast<const float *>(bytes.data()), bytes.size() / 4},
                              llvm::map_to_vector(shapeOf(filter), std::mem_fn(&Dim::constantTerm)),
                              op.getStrides());
}

static void removeTransformedFilter(core::WinogradOp op) {
  auto group = cast<core::GroupOp>(op->getParentOp());
  unsigned index = cast<BlockArgument>(op.getTransformed()).getArgNumber();
  Operation *source = group.getOperand(index).getDefiningOp();
  op.getTransformedMutable().clear();
  group.getBody().eraseArgument(index);
  group.getInputsMutable().erase(index);
  if (source->use_empty())
    source->erase();
}

void guardWinograd(ModuleOp module) {
  SmallVector<core::WinogradOp> ops;
  module.walk([&](core::WinogradOp op) { ops.push_back(op); });
  std::vector<std::optional<std::vector<float>>> guards(ops.size());
  llvm::parallelFor(0, ops.size(), [&](size_t index) { guards[index] = computeGuard(ops[index]); });
  for (auto [op, guard] : llvm::zip(ops, guards)) {
    if (guard)
      op.getGuardMutable().assign(addConstantInput(op->getParentOfType<core::GroupOp>(), *guard));
    else
      removeTransformedFilter(op);
  }
}

} // namespace nicolo
