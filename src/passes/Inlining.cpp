// Judges single ops and their accesses, for fusion.
#include "passes/Inlining.h"

#include "core/Indexing.h"

using namespace mlir;

namespace nicolo {

bool isFree(Operation *op) {
  if (auto compute = dyn_cast<core::ComputeOp>(op))
    return compute.getBody().front().getOperations().size() <= 2 &&
           isa<core::DimsOp>(yieldedBy(op)[0].getDefiningOp());
  return isView(op);
}

bool isSlidingView(Operation *op) {
  auto load = isa<core::ComputeOp>(op) ? yieldedBy(op)[0].getDefiningOp<core::LoadOp>() : nullptr;
  auto isLinear = [](const Dim &position) {
    return llvm::all_of(position.terms(), [](const Term &term) {
      return llvm::all_of(term.factors, [](const auto &atom) {
        Term alone{1, {atom}};
        return atom->isSymbol() || !Dim::ofTerms({alone}).contains(AtomKind::Axis);
      });
    });
  };
  return load && load->getNumOperands() == 1 && llvm::all_of(load.getIndex(), isLinear) &&
         nominal(shapeOf(load.getInput())) * 16 <= nominal(shapeOf(op->getResult(0)));
}

bool centresColumns(Operation *op) {
  auto map = dyn_cast<core::MapOp>(op);
  if (!map || map.getFn() != Fn::Sub)
    return false;
  ArrayRef<Dim> shape = shapeOf(map), means = shapeOf(map.getInputs()[1]);
  return !map.getInputs()[0].hasOneUse() && !means.empty() && means.back() == shape.back() &&
         shape.back() != 1 && nominal(means) * 16 <= nominal(shape);
}

bool movesLastAxis(Operation *op) {
  auto view = dyn_cast<core::TransposeOp>(op);
  return view && view.getOrder().back() != view.getType().getRank() - 1 &&
         shapeOf(view).back() != 1;
}

bool dividesLanes(Operation *op, const Access &access) {
  if (access.depth() == 0 || isAlias(op) || isa<core::MapOp>(op))
    return false;
  const Dim &lanes = access.loops[access.depth() - 1];
  bool divides = false, isEachLane = false;
  for (const Dim &position : access.index)
    position.walk([&](const Dim &part) {
      const Atom &atom = *part.atom();
      if ((atom.kind != AtomKind::Div && atom.kind != AtomKind::Mod) || !part.contains(lanes))
        return;
      divides = true;
      // A factor of its extent only splits the loop.
      isEachLane |= !atom.operands[1].isConstant() &&
                    (atom.operands[0] != lanes || !exactDiv(extentOf(lanes), atom.operands[1]));
    });
  ArrayRef<Dim> shape = shapeOf(op->getResult(0));
  if (!divides || linearize(access.index, shape).coefficient(lanes) != 1)
    return false;
  if (isa<core::ExpandOp>(op))
    return typeOf(op->getOperand(0)).getStaticSize() != 1 && access.count() >= 16 * nominal(shape);
  return isEachLane && 4 * access.count() >= nominal(shape);
}

bool splitsColumns(core::ReduceOp reduce, const Access &access) {
  return shapeOf(reduce).back() != 1 && access.index.back().terms().size() > 1;
}

} // namespace nicolo
