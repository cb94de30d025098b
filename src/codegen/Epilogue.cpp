// The loop over a row of sums.
#include "codegen/Epilogue.h"

#include "core/Indexing.h"
#include "core/Windows.h"

using namespace mlir;

namespace nicolo {

/// The index of the element of `end` that an element of `source` leads to.
static Dims follow(Value source, const Dims &index, Value end) {
  llvm::DenseMap<Value, Dims> reached{{source, index}};
  for (Operation *user = source.getDefiningOp(); !reached.contains(end);) {
    user = user->getNextNode();
    for (Value operand : user->getOperands())
      if (reached.contains(operand))
        reached.try_emplace(user->getResult(0), resultIndex(user, operand, reached.at(operand)));
  }
  return reached.at(end);
}

void emitEpilogue(KernelEmitter &e, const Sums &sums, ArrayRef<Dim> row, Value end,
                  llvm::function_ref<void(const Dims &, const Dim &)> sink) {
  Value source = sums.op->getResult(0);
  Dim columns = shapeOf(source).back(), column = e.tracer.newIndex(columns)[0];
  e.provide(source, sums.memory, column == 0 ? 0 : sums.first, sums.correction);
  Dims index = follow(source, join(row, column), end);
  if (column == 0)
    return sink(index, column);
  emitPanel(e, column, sums.first, sums.width, [&] { sink(index, column); });
}

void emitPanel(KernelEmitter &e, const Dim &column, const Dim &first, int64_t width,
               llvm::function_ref<void()> body) {
  const Dim &columns = extentOf(column);
  Dim active = columns.range().high <= width ? columns
               : mod(columns, width) == 0    ? width
                                             : min(columns - first, width);
  // All at once, since the steps of several vectors then interleave and hide their latency.
  auto lanes = int64_t(llvm::PowerOf2Ceil(std::min(width, active.range().high)));
  if (lanes > 1 && (e.target.hasCheapMasks || active == lanes))
    return e.inLanes(column, first, lanes, active, body);
  lanes = std::min(lanes, e.target.lanes());
  bool isWhole = width % lanes == 0 && mod(columns, lanes) == 0;
  e.vectorLoop(column, first, first + active, lanes, isWhole, {}, [&](ValueRange) {
    body();
    return Values();
  });
}

void emitEpilogue(KernelEmitter &e, const Sums &sums, ArrayRef<Dim> row) {
  emitEpilogue(e, sums, row, e.storedValue(),
               [&](const Dims &index, const Dim &) { e.storeResult(index); });
}

} // namespace nicolo
