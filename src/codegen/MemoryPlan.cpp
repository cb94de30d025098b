// Liveness, and the sharing of arena slots.
#include "codegen/MemoryPlan.h"

#include "core/Access.h"
#include "core/Caches.h"
#include "core/Indexing.h"

using namespace mlir;

namespace nicolo {
namespace {

/// The operand whose memory the op's result uses.
Value sharedOperand(Operation *op) {
  if (!op)
    return {};
  return isAlias(op) || isa<core::UnboxOp>(op) ? op->getOperand(0) : destinationOf(op);
}

struct Lifetime {
  Operation *last;
  bool isBoxed = false;
};

Lifetime lifetimeOf(Value owner, Block &block) {
  Lifetime lifetime{owner.getDefiningOp() ? owner.getDefiningOp() : &block.front()};
  SmallVector<Value> names{owner};
  while (!names.empty()) {
    Value name = names.pop_back_val();
    for (Operation *user : name.getUsers()) {
      lifetime.isBoxed |= isa<core::BoxOp>(user);
      if (sharedOperand(user) == name)
        names.push_back(user->getResult(0));
      if (Operation *outer = block.findAncestorOpInBlock(*user);
          lifetime.last->isBeforeInBlock(outer))
        lifetime.last = outer;
    }
  }
  return lifetime;
}

/// The group's input that `insert` copies as it is, or null.
BlockArgument copiedBy(core::InsertOp insert) {
  Value piece = insert.getInput();
  if (auto compute = piece.getDefiningOp<core::ComputeOp>();
      compute && compute->hasAttr(clearsSpareAttribute))
    for (core::LoadOp load : compute.getBody().getOps<core::LoadOp>())
      piece = load.getInput();
  return dyn_cast<BlockArgument>(piece);
}

double bytesOf(Value tensor) {
  return nominal(shapeOf(tensor)) * double(byteWidth(elementOf(tensor)));
}

class SlotAssigner {
public:
  explicit SlotAssigner(SmallVectorImpl<SmallVector<Value>> &slots) : slots(slots) {}

  /// Takes the free slot that is nearest in size, and of equal ones the last freed, which is warm.
  void assign(Value tensor, Operation *last) {
    double bytes = std::max(bytesOf(tensor), 1.0);
    auto misfit = [&](size_t slot) {
      return sizes[slot] >= bytes ? sizes[slot] / bytes : 4 * bytes / sizes[slot];
    };
    auto best = llvm::min_element(llvm::reverse(free),
                                  [&](size_t a, size_t b) { return misfit(a) < misfit(b); });
    size_t slot = slots.size();
    if (best != free.rend() && misfit(*best) <= 32) {
      slot = *best;
      free.erase(std::next(best).base());
    } else {
      slots.emplace_back();
      sizes.push_back(0);
    }
    slots[slot].push_back(tensor);
    sizes[slot] = std::max(sizes[slot], bytes);
    ending[last].push_back(slot);
  }

  void finish(Operation *op) { free.append(ending.lookup(op)); }

private:
  SmallVectorImpl<SmallVector<Value>> &slots;
  SmallVector<double> sizes;
  SmallVector<size_t> free;
  llvm::DenseMap<Operation *, SmallVector<size_t, 1>> ending;
};

} // namespace

Value ownerOf(Value value) {
  while (Value shared = sharedOperand(value.getDefiningOp()))
    value = shared;
  return value;
}

bool allocates(Operation *op) {
  return isa<core::GroupOp, core::EmptyOp, core::DimsOp>(op) && !destinationOf(op);
}

Value extendedInput(core::EmptyOp empty) {
  auto copy = empty->hasOneUse() ? dyn_cast<core::GroupOp>(*empty->user_begin()) : nullptr;
  auto insert = copy ? yieldedBy(copy)[0].getDefiningOp<core::InsertOp>() : nullptr;
  BlockArgument piece = insert ? copiedBy(insert) : nullptr;
  if (!piece || !llvm::all_of(insert.getStarts(), [](const Dim &start) { return start == 0; }))
    return {};
  Value source = copy.getOperand(piece.getArgNumber());
  while (source.hasOneUse() &&
         isa_and_nonnull<core::AssumeOp, core::UnboxOp>(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  bool isInput = isa<BlockArgument>(source) && isa<core::BoxType>(source.getType()) &&
                 isa<ModuleOp>(source.getParentBlock()->getParentOp()->getParentOp());
  return isInput && source.hasOneUse() ? source : Value();
}

MemoryPlan::MemoryPlan(Block &block) {
  if (isa<core::LoopOp>(block.getParentOp()))
    for (Value argument : block.getArguments())
      released[lifetimeOf(argument, block).last].push_back(argument);

  SlotAssigner assigner(slots);
  DimMap<bool> late; // the symbols that are not known where the arena starts
  for (Operation &op : block) {
    if (arenaStart)
      for (const Dim &symbol : symbolsDefinedBy(&op))
        late[symbol] = true;
    for (Value result : op.getResults()) {
      bool isTensor = isa<core::TensorType>(result.getType());
      if (isTensor && !allocates(&op))
        continue;
      Lifetime lifetime = lifetimeOf(result, block);
      bool isOnHeap = !isTensor || lifetime.isBoxed;
      if (isTensor)
        for (const Dim &extent : shapeOf(result))
          extent.walk([&](const Dim &part) { isOnHeap |= late.contains(part); });
      if (isOnHeap) {
        released[lifetime.last].push_back(result);
      } else {
        arenaStart = arenaStart ? arenaStart : &op;
        assigner.assign(result, lifetime.last);
      }
    }
    assigner.finish(&op);
  }
}

} // namespace nicolo
