// Keeps attention's masks and biases in forms that need no memory at the square of the length.
#include "passes/Masks.h"

#include "core/Access.h"
#include "core/Evaluate.h"
#include "core/Indexing.h"
#include "core/Windows.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace nicolo {
namespace {

bool growsAsSquare(Value value) {
  ArrayRef<Dim> shape = shapeOf(value);
  return shape.size() >= 2 && !shape.back().isConstant() && !shape.end()[-2].isConstant();
}

bool isCheap(Operation *op) {
  if (auto map = dyn_cast_or_null<core::MapOp>(op))
    return map.getFn() < Fn::Sqrt && map.getFn() != Fn::Div && map.getFn() != Fn::Rem;
  return isView(op) || isa_and_nonnull<core::ComputeOp, core::PadOp>(op);
}

bool isMask(Value value, int &budget) {
  Operation *op = value.getDefiningOp();
  return isCheap(op) && growsAsSquare(value) && --budget >= 0 &&
         llvm::all_of(inputsOf(op),
                      [&](Value input) { return !growsAsSquare(input) || isMask(input, budget); });
}

/// Masks that are joined, as a causal one is to that of the past, are each read where they lie.
Tensor joinedWhenRead(Graph &graph, core::ConcatOp concat) {
  int64_t axis = concat.getAxis();
  if (axis < concat.getType().getRank() - 2 || concat.getInputs().size() > 3 ||
      isStorageOnly(elementOf(concat)) ||
      !llvm::all_of(concat.getInputs(), [](Value piece) { return nicolo::isMask(piece); }))
    return {};
  return graph.compute(shapeOf(concat), [&](Dims index) {
    Tensor element = graph.scalar(0, elementOf(concat));
    for (Value piece : concat.getInputs()) {
      element = graph(piece).atOr(index, element);
      index[axis] += -shapeOf(piece)[axis];
    }
    return element;
  });
}

/// Proves that a value is the same all along each diagonal of its last two axes.
class Diagonals {
public:
  explicit Diagonals(Value value) : start(AccessTracer().newIndex(shapeOf(value))) {
    areConstant = growsAsSquare(value) && isSteady(value, start);
  }

  bool areConstant = false;
  /// Whether it takes a look-up or a costly function.
  bool isCostly = false;

private:
  bool isSteady(const Dim &dim) const {
    const Dim &row = start.end()[-2], &column = start.back();
    return dim.substitute(row, row + 1).substitute(column, column + 1) == dim;
  }

  bool isSteady(Value value, ArrayRef<Dim> index) {
    if (llvm::all_of(index, [&](const Dim &position) { return isSteady(position); }))
      return true;
    Operation *op = value.getDefiningOp();
    auto isFromData = [](const Dim &position) { return position.contains(AtomKind::Operand); };
    if (--budget < 0 || isTangled(index) || llvm::any_of(index, isFromData))
      return false;
    if (std::optional<Known> known =
            isInteger(elementOf(value)) ? evaluate(value, index) : std::nullopt)
      return isSteady(known->integer);
    if (auto compute = dyn_cast_or_null<core::ComputeOp>(op))
      return llvm::all_of(compute.getBody().front(), [&](Operation &scalar) {
        if (auto dims = dyn_cast<core::DimsOp>(scalar))
          return isSteady(instantiate(dims.getValues()[0], index));
        auto load = dyn_cast<core::LoadOp>(scalar);
        isCostly |= load && !load.getPositions().empty();
        return !load || (!load.getFill() && isSteady(load.getInput(), loadIndex(load, index, {})));
      });
    if (!isView(op) && !isa_and_nonnull<core::MapOp>(op))
      return false;
    isCostly |= !isCheap(op);
    return llvm::all_of(op->getOperands(), [&](Value operand) {
      return isSteady(operand, operandIndex(op, operand, index));
    });
  }

  Dims start;
  int budget = 128;
};

/// A bias by relative position is computed once for each distance, and read as a sliding window.
Tensor tabulated(const Tensor &x) {
  Dim rows = x.dim(-2), columns = x.dim(-1);
  Dim distances = max(rows + columns - 1, 0) * less(0, min(rows, columns));
  Tensor table = x.graph().compute(join(x.shape().drop_back(2), Dim(1), distances), [&](Dims at) {
    Dim distance = at.back() - (rows - 1);
    return x.at(join(ArrayRef(at).drop_back(2), max(-distance, 0), max(distance, 0)));
  });
  return x.graph().compute(x.shape(), [&](const Dims &at) {
    return table.at(join(ArrayRef(at).drop_back(2), Dim(0), at.back() - at.end()[-2] + rows - 1));
  });
}

/// Tabulates the last values of each chain, which are those that others read.
void tabulateBiases(ModuleOp module) {
  llvm::DenseSet<Operation *> covered;
  for (Operation *op : tensorOpsBackwards(module)) {
    Value value = op->getResult(0);
    auto uses = llvm::filter_to_vector(llvm::make_pointer_range(value.getUses()), [&](auto *use) {
      return !covered.contains(use->getOwner()) &&
             !covered.contains(use->getOwner()->getParentOp());
    });
    if (uses.empty()) {
      covered.insert(op);
    } else if (Diagonals diagonals(value); diagonals.areConstant && diagonals.isCostly) {
      Graph graph(op->getNextNode());
      graph.location = op->getLoc();
      Value view = tabulated(graph(value)).value();
      for (OpOperand *use : uses)
        use->set(view);
      covered.insert(op);
    }
  }
}

} // namespace

bool isMask(Value value) {
  int budget = 32;
  return isMask(value, budget);
}

void shrinkMasks(ModuleOp module) {
  tabulateBiases(module);
  rewriteOps(module, [](Graph &graph, Operation *op) {
    auto concat = dyn_cast<core::ConcatOp>(op);
    return concat ? joinedWhenRead(graph, concat) : Tensor();
  });
}

} // namespace nicolo
