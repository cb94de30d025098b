// Splits long reductions in two. Threads share a kernel only by its results, so one with few of
// them runs alone, and passes over its input once for each vector of them.
#include "core/Access.h"
#include "core/Evaluate.h"
#include "core/Indexing.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace nicolo {
namespace {

/// A first stage reduces at least about this many elements to one, so that storing it costs little.
constexpr double leastPart = 32;
/// Inputs that are known to be smaller are not worth a second kernel.
constexpr int64_t leastSize = 65536;
constexpr int64_t block = 8192;

Tensor partial(Fn fn, const Tensor &x, ArrayRef<int64_t> axes) {
  Tensor parts = reduce(fn, x, axes);
  parts.value().getDefiningOp()->setAttr(storedAttribute, UnitAttr::get(x.graph().context()));
  return parts;
}

/// All of a vector, whose last block is filled up with values that change nothing.
Tensor inBlocks(Fn fn, const Tensor &x) {
  Graph &graph = x.graph();
  Known identity = identityOf(fn, x.type());
  Operand fill = isFloat(x.type()) ? Operand(identity.real) : identity.integer;
  Dim length = min(x.size(), block), count = ceilDiv(x.size(), block);
  Tensor blocks = graph.compute({count, length}, [&](const Dims &index) {
    return x.atOr(Dims{index[0] * block + index[1]}, fill);
  });
  return reduce(fn, partial(fn, blocks, 1), 0);
}

Tensor split(Graph &graph, core::ReduceOp op) {
  Tensor x = graph(op.getInput());
  ArrayRef<int64_t> axes = op.getAxes();
  ArrayRef<Dim> kept = shapeOf(op);
  bool isFull = product(kept) == 1, walksColumns = product(kept.drop_front(axes.back())) != 1;
  if (x.size().range().high < leastSize || !(isFull || walksColumns))
    return {};
  for (size_t first = axes.size() - 1; first > 0; --first)
    if (nominal(permute(x.shape(), axes.drop_front(first))) >= leastPart)
      return reduce(op.getFn(), partial(op.getFn(), x, axes.drop_front(first)),
                    axes.take_front(first));
  // A vector that is read again, as by a softmax, is better kept in one kernel.
  if (isFull && axes.size() == 1 && op.getInput().hasOneUse())
    return reshape(inBlocks(op.getFn(), flatten(x)), kept);
  return {};
}

} // namespace

void splitReductions(ModuleOp module) {
  rewriteOps(module, [](Graph &graph, Operation *op) {
    auto reduce = dyn_cast<core::ReduceOp>(op);
    return reduce ? split(graph, reduce) : Tensor();
  });
}

} // namespace nicolo
