// The kernel for a matmul or a direct convolution.
//
// A task is one panel of the right operand times one block of rows, sized so that both stay in the
// second-level cache. Each register tile goes through the epilogue while it is still in the first.
#include "codegen/Epilogue.h"
#include "codegen/Kernels.h"
#include "codegen/Product.h"
#include "codegen/UnpackedProduct.h"
#include "core/Windows.h"

using namespace mlir;

namespace nicolo {

static Dim emitOnPanels(KernelEmitter &e, core::ProductOp op) {
  // Windows overlap, so a row adds about one position's channels to what a block reads, unless it
  // is copied. Each thread copies the blocks that it works on, so those are smaller.
  bool isCopied = bool(op.getBalance());
  double rowBytes =
      double(byteWidth(elementOf(op.getLhs()))) *
      std::max(nominal(shapeOf(op.getLhs()).take_back(isCopied ? summedRank(op) : 1)), 1.0);
  auto mostRows = int64_t(
      std::clamp(double(e.target.l2Bytes) * 0.6 / rowBytes, 50.0, isCopied ? 104.0 : 144.0));
  Product main(e, op, mostRows);
  Dim batches = product(main.batchShape), rows = product(main.rowShape);
  EvenSplit blocks(rows, mostRows);

  Dim tiles = ceilDiv(blocks.size(0), main.tile.mostRows);
  e.shareUnits(batches * blocks.parts * main.panels, tiles,
               [&](const Dim &task, const KernelEmitter::Share &share) {
                 main.share = share;
                 Dims place = delinearize(task, {batches, blocks.parts, main.panels});
                 Dim batch = e.below(place[0], batches), panel = e.name(place[2]);
                 Dim first = e.name(blocks.start(place[1])), size = blocks.size(place[1]);
                 auto leading = [&](const Dim &row) {
                   return join(delinearize(batch, main.batchShape),
                               delinearize(e.below(first + row, rows), main.rowShape));
                 };
                 main.beginBlock(
                     e.name(size, rows.isConstant() ? size.range() : Range{1, mostRows}),
                     [&](const Dim &row) { return main.leftRow(leading(row)); },
                     floorDiv(task, main.panels));
                 main.multiply(batch, panel, [&](const Dim &row, const Sums &sums) {
                   emitEpilogue(e, sums, leading(row));
                 });
               });
  return e.launch.tasks;
}

void emitProductKernel(KernelEmitter &e, core::ProductOp op) {
  e.launch.kind = op.getBalance()       ? "paired product"
                  : BlockLayout::of(op) ? "block product"
                  : hasWords(op)        ? "integer product"
                                        : "product";
  countProduct(e, op);
  emitByRows(e, [&] { return emitUnpackedProduct(e, op); }, [&] { return emitOnPanels(e, op); });
}

} // namespace nicolo
