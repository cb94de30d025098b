// The kernel for a product whose left operand is computed, row by row, from another product: that
// is attention, whatever scales, masks, biases and kind of softmax lie between the two.
//
// A task takes a few rows through both products, so the scores never leave the cache, and memory
// grows with the sequence and not with its square.
#include "codegen/Attention.h"
#include "codegen/Epilogue.h"
#include "codegen/Kernels.h"
#include "codegen/Product.h"

#include "core/Windows.h"

using namespace mlir;

namespace nicolo {

Dims Attention::scoreRow(ArrayRef<Dim> leading) {
  return sourceRow(valuesOp.getLhs(), leading, scoresOp, e.tracer).value();
}

void Attention::weigh(ArrayRef<Dim> leading, Value scores, const Rows &weights, const Dim &row) {
  e.provide(scoresOp, scores, 0);
  weights.fill(row, valuesOp.getLhs(), leading);
}

Dim Attention::emitOnPanels() {
  constexpr int64_t mostRows = 24; // whole tiles of 6 rows, or of 8
  Product scores(e, scoresOp, mostRows), values(e, valuesOp, mostRows, /*isLeftInRows=*/true);
  Dim batches = product(values.batchShape), rows = product(values.rowShape);
  Dim blocks = ceilDiv(rows, mostRows);

  Rows scoreRows(e, mostRows, scores.panels * scores.tile.width),
      weights(e, mostRows, shapeOf(valuesOp.getLhs()).back());

  e.loop(e.firstTask, e.endTask, [&](const Dim &task) {
    Dims place = delinearize(task, {batches, blocks});
    Dim batch = e.below(place[0], batches), first = e.name(place[1] * mostRows);
    Dim count = e.name(min(rows - first, mostRows), {1, std::min(mostRows, rows.range().high)});
    auto leading = [&](const Dim &row) {
      return join(delinearize(batch, values.batchShape),
                  delinearize(e.below(first + row, rows), values.rowShape));
    };

    scores.beginBlock(count,
                      [&](const Dim &row) { return scores.leftRow(scoreRow(leading(row))); });
    Dims firstRow = scoreRow(leading(0));
    Dim scoreBatch =
        linearize(ArrayRef(firstRow).take_front(scores.batchShape.size()), scores.batchShape);
    e.loop(0, scores.panels, [&](const Dim &panel) {
      scores.multiplyInto(scoreBatch, panel,
                          e.advance(scoreRows.start, 4 * scores.tile.width * panel),
                          scoreRows.pitch);
    });

    values.beginBlock(count, [&](const Dim &row) {
      weigh(leading(row), scoreRows[row], weights, row);
      return weights[row];
    });
    e.loop(0, values.panels, [&](const Dim &panel) {
      values.multiply(batch, panel, [&](const Dim &row, const Sums &sums) {
        emitEpilogue(e, sums, leading(row));
      });
    });
  });
  return batches * blocks * less(0, values.panels);
}

void emitAttentionKernel(KernelEmitter &e, core::ProductOp scores, core::ProductOp values) {
  Attention attention{e, scores, values};
  e.launch.kind = "attention";
  countProduct(e, scores);
  countProduct(e, values);
  emitByRows(e, [&] { return attention.emitInPlace(); }, [&] { return attention.emitOnPanels(); });
}

} // namespace nicolo
