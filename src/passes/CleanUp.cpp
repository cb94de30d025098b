// Common subexpressions and dead code, where symbols count as uses.
#include "core/Ops.h"
#include "passes/Passes.h"

#include "llvm/ADT/ScopedHashTable.h"

using namespace mlir;

namespace nicolo {
namespace {

/// MLIR's own CSE leaves regions out of its hash. A compute has nothing else, so all those of one
/// type would collide there, and take quadratic time.
struct SameWork : llvm::DenseMapInfo<Operation *> {
  static unsigned getHashValue(const Operation *key) {
    auto *op = const_cast<Operation *>(key);
    auto hashOperand = [&](Value value) {
      return op->isAncestor(value.getParentRegion()->getParentOp()) ? llvm::hash_code(0)
                                                                    : hash_value(value);
    };
    llvm::hash_code hash(0);
    op->walk([&](Operation *part) {
      hash = llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                          part, hashOperand, OperationEquivalence::ignoreHashValue,
                                          OperationEquivalence::IgnoreLocations));
    });
    return hash;
  }

  static bool isEqual(const Operation *a, Operation *b) {
    auto isOp = [](const Operation *op) { return op != getEmptyKey() && op != getTombstoneKey(); };
    return a == b || (isOp(a) && isOp(b) &&
                      OperationEquivalence::isEquivalentTo(const_cast<Operation *>(a), b,
                                                           OperationEquivalence::IgnoreLocations));
  }
};

using Earlier = llvm::ScopedHashTable<Operation *, Operation *, SameWork>;

void mergeEqual(Block &block, Earlier &earlier) {
  Earlier::ScopeTy scope(earlier);
  for (Operation &op : llvm::make_early_inc_range(block)) {
    for (Region &region : op.getRegions()) {
      Earlier none;
      mergeEqual(region.front(), op.hasTrait<OpTrait::IsIsolatedFromAbove>() ? none : earlier);
    }
    if (op.use_empty() || !isMemoryEffectFree(&op))
      continue;
    if (Operation *first = earlier.lookup(&op)) {
      op.replaceAllUsesWith(first);
      op.erase();
    } else {
      earlier.insert(&op, &op);
    }
  }
}

void removeDead(Block &block, DimMap<bool> &seen) {
  auto noteUse = [&](const Dim &dim) {
    if (!dim.isConstant() && seen.emplace(dim, true).second)
      dim.walk([&](const Dim &atom) { seen.emplace(atom, true); });
  };
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    bool isUnused = op.use_empty() && llvm::none_of(symbolsDefinedBy(&op), [&](const Dim &symbol) {
                      return seen.contains(symbol);
                    });
    if (isUnused &&
        (isa<core::UnboxOp, core::SymbolsOp, core::CallOp>(op) || wouldOpBeTriviallyDead(&op))) {
      op.erase();
      continue;
    }
    for (Region &region : op.getRegions())
      removeDead(region.front(), seen);
    walkDims(&op, noteUse);
  }
}

} // namespace

void cleanUp(ModuleOp module) {
  Earlier earlier;
  mergeEqual(*module.getBody(), earlier);
  DimMap<bool> seen;
  for (Operation &function : *module.getBody())
    removeDead(function.getRegion(0).front(), seen);
}

} // namespace nicolo
