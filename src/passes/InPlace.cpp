// Turns concats and scatters into updates of memory in place, before fusion plans them.
#include "core/Symbols.h"
#include "passes/Fusion.h"

using namespace mlir;

namespace nicolo {

Tensor makeInPlace(Graph &graph, Operation *op) {
  Value result = op->getResult(0);
  ArrayRef<Dim> shape = shapeOf(result);
  Dims starts(shape.size(), 0);
  auto empty = [&]() -> Value { return graph.create<core::EmptyOp>(result.getType()); };
  auto insert = [&](Value piece, Value into) -> Value {
    return graph.create<core::InsertOp>(result.getType(), piece, into, ArrayRef(starts));
  };
  if (auto scatter = dyn_cast<core::ScatterOp>(op))
    scatter.getIntoMutable().assign(insert(scatter.getInto(), empty()));
  auto concat = dyn_cast<core::ConcatOp>(op);
  if (!concat)
    return {};
  Value whole = empty();
  auto offsets = concat->getAttrOfType<core::DimsAttr>(concatOffsetsAttribute);
  for (auto [index, piece] : llvm::enumerate(concat.getInputs())) {
    if (offsets)
      starts[concat.getAxis()] = offsets.getValue()[index];
    whole = insert(piece, whole);
    starts[concat.getAxis()] += shapeOf(piece)[concat.getAxis()];
  }
  return graph(whole);
}

void extendConcats(ModuleOp module) {
  llvm::DenseMap<Value, std::pair<core::ConcatOp, SmallVector<Value>>> endingIn;
  module.walk([&](core::ConcatOp concat) {
    SmallVector<Value> pieces = concat.getInputs();
    if (pieces.size() > 2)
      if (auto [earlier, list] = endingIn.lookup(pieces.end()[-2]);
          ArrayRef(list) == ArrayRef(pieces).drop_back() && earlier.getAxis() == concat.getAxis() &&
          earlier->getBlock() == concat->getBlock()) {
        concat->setOperands({earlier.getResult(), pieces.back()});
        concat->removeAttr(concatOffsetsAttribute);
      }
    endingIn[pieces.back()] = {concat, pieces};
  });
}

} // namespace nicolo
