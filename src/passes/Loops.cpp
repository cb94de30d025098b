// Takes out of loops what need not repeat, and finds those that can run as one kernel.
#include "core/Access.h"
#include "core/Indexing.h"
#include "core/Recurrence.h"
#include "passes/AfterFusion.h"

using namespace mlir;

namespace nicolo {
namespace {

bool mayFail(Operation *op) {
  return op
      ->walk([](core::MapOp map) {
        return map.getFn() == Fn::Index ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

/// An empty tensor stays, and with it every update in place.
void hoistFrom(core::LoopOp loop) {
  Dims varying(loop.getCounter());
  for (Operation &op : llvm::make_early_inc_range(loop.getBody().front())) {
    // Later ops may rely on a check, and on one in a region too.
    if (isa<core::CheckOp, core::IfOp, core::LoopOp, core::CallOp>(op))
      return;
    llvm::append_range(varying, symbolsDefinedBy(&op));
    bool moves = (isa<core::GroupOp, core::ConstantOp, core::DimsOp>(op) || isAlias(&op)) &&
                 !mayFail(&op) && llvm::none_of(op.getOperands(), [&](Value input) {
                   return input.getParentBlock() == op.getBlock();
                 });
    walkDims(&op, [&](const Dim &dim) {
      moves &= llvm::none_of(varying, [&](const Dim &symbol) { return dim.contains(symbol); });
    });
    if (moves)
      op.moveBefore(loop);
  }
}

bool worksByRows(core::GroupOp group, const Dim &rows) {
  auto hasRows = [&](Value tensor) {
    return shapeOf(tensor).size() == 2 && shapeOf(tensor)[0] == rows;
  };
  auto tuned = llvm::filter_to_vector(llvm::make_pointer_range(group.getBody().front()), isTuned);
  Operation *root = yieldedBy(group)[0].getDefiningOp();
  if (!hasRows(group) || tuned.size() > 1 || !(canInline(root) || isTuned(root)))
    return false;
  auto product = tuned.empty() ? nullptr : dyn_cast<core::ProductOp>(tuned[0]);
  return tuned.empty() || (product && hasRows(product) && product.getBatchRank() == 0);
}

/// Whether `box` holds the result of a group in the loop.
bool holdsGroup(Value box, core::LoopOp loop) {
  auto op = box.getDefiningOp<core::BoxOp>();
  auto group = op ? stripAliases(op.getInput()).getDefiningOp<core::GroupOp>() : nullptr;
  return group && group->getParentOp() == loop;
}

bool isCall(Operation *op, StringRef kernel) {
  auto call = dyn_cast_or_null<core::CallOp>(op);
  return call && call.getKernel() == kernel;
}

bool canJoin(core::LoopOp loop) {
  Block &body = loop.getBody().front();
  auto first = cast<core::TensorType>(cast<core::BoxType>(loop.getResultTypes()[0]).getContent());
  Dim rows = first.getShape()[0];
  auto fits = [&](Operation &op) {
    if (auto group = dyn_cast<core::GroupOp>(op))
      return worksByRows(group, rows);
    if (auto unbox = dyn_cast<core::UnboxOp>(op))
      return unbox.getDefines().empty();
    return isa<core::BoxOp, core::YieldOp>(op) || isAlias(&op) || isCall(&op, "sequence_insert");
  };
  auto isPlain = [&](OpResult result) {
    Value yielded = yieldedBy(loop)[result.getResultNumber()];
    if (isa<core::BoxType>(result.getType()))
      return holdsGroup(yielded, loop);
    return holdsGroup(yielded.getDefiningOp()->getOperand(1), loop) &&
           (result.use_empty() ||
            (result.hasOneUse() && isCall(*result.user_begin(), "sequence_stack")));
  };
  return rows != 0 && llvm::all_of(body, fits) && llvm::all_of(loop.getResults(), isPlain);
}

void eraseIfUnused(Operation *op) {
  if (!op || !op->use_empty() || isa<core::UnboxOp>(op))
    return;
  for (OpOperand &operand : op->getOpOperands()) {
    Operation *source = operand.get().getDefiningOp();
    operand.drop();
    eraseIfUnused(source);
  }
  op->erase();
}

/// Replaces each sequence that the loop gathers, and the call that stacks it, with a result.
void joinLoop(core::LoopOp loop) {
  Block &body = loop.getBody().front();
  size_t states = llvm::count_if(loop.getResultTypes(), llvm::IsaPred<core::BoxType>);
  SmallVector<Value> results(loop.getResults().take_front(states)), yielded(yieldedBy(loop));
  SmallVector<Value> kept(yielded.begin(), yielded.begin() + states);
  for (auto [list, longer] : llvm::drop_begin(llvm::zip(loop.getResults(), yielded), states))
    for (Operation *stack : list.getUsers()) {
      results.push_back(stack->getResult(0));
      kept.push_back(longer.getDefiningOp()->getOperand(1));
    }
  body.getTerminator()->setOperands(kept);
  for (Value longer : ArrayRef(yielded).drop_front(states))
    longer.getDefiningOp()->erase();
  body.eraseArguments(states, body.getNumArguments() - states);

  OpBuilder builder(loop);
  for (core::GroupOp group : body.getOps<core::GroupOp>())
    group.getBody().front().getTerminator()->setAttr(byRowsAttribute, builder.getUnitAttr());
  auto joined =
      core::LoopOp::create(builder, loop.getLoc(), TypeRange(ValueRange(results)),
                           loop.getCounter(), loop.getCount(), loop.getInits().take_front(states));
  joined->setAttr(byRowsAttribute, builder.getUnitAttr());
  joined.getBody().takeBody(loop.getBody());
  for (auto [old, result] : llvm::zip(results, joined.getResults()))
    old.replaceAllUsesWith(result);
  // The old loop goes with the last of the calls that use it.
  if (results.size() == states)
    eraseIfUnused(loop);
  for (Value stacked : ArrayRef(results).drop_front(states))
    eraseIfUnused(stacked.getDefiningOp());
}

} // namespace

void hoistInvariants(ModuleOp module) { module.walk(hoistFrom); }

void joinRecurrences(ModuleOp module) {
  SmallVector<core::LoopOp> loops;
  module.walk([&](core::LoopOp loop) {
    if (loop->hasAttr(independentRowsAttribute) && canJoin(loop))
      loops.push_back(loop);
  });
  llvm::for_each(loops, joinLoop);
}

} // namespace nicolo
