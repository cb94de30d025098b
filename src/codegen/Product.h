// A core.product as loops round the micro-kernel, for the kernels that hold one.
#pragma once

#include "codegen/BlockWeights.h"
#include "codegen/Epilogue.h"
#include "codegen/MicroKernel.h"
#include "codegen/PairedRows.h"

namespace nicolo {

class Product {
public:
  /// Sets up for blocks of up to `mostRows` rows. With `isLeftInRows`, the caller has the left
  /// operand in contiguous rows of its own.
  Product(KernelEmitter &e, core::ProductOp op, int64_t mostRows, bool isLeftInRows = false);

  /// Where a row of the left operand starts.
  mlir::Value leftRow(llvm::ArrayRef<Dim> leading);
  /// Starts a block of `count` rows, each of which `start` points at. With a `key`, a thread that
  /// is still at that block skips the work.
  void beginBlock(const Dim &count, llvm::function_ref<mlir::Value(const Dim &)> start,
                  const std::optional<Dim> &key = {});

  using Finish = llvm::function_ref<void(const Dim &, const Sums &)>;
  /// Multiplies the block by a panel, and calls `finish` with each row's number and its sums.
  void multiply(const Dim &batch, const Dim &panel, Finish finish);
  /// The same, but leaves the sums in rows at `sums`.
  void multiplyInto(const Dim &batch, const Dim &panel, mlir::Value sums, const Dim &rowBytes);

  core::ProductOp op;
  llvm::ArrayRef<Dim> batchShape, rowShape;
  Dim panels;
  TileShape tile;
  KernelEmitter::Share share; ///< the tiles of the block that `multiply` takes

private:
  void describeLeft();
  void listSegments();
  Dim pieceStart(const Dim &piece) const;
  void multiply(const Dim &batch, const Dim &panel, mlir::Value sums, const Dim &rowBytes,
                Finish finish);

  KernelEmitter &e;
  /// The summed axes are one run with a fixed stride, and the taps outside it.
  struct Layout {
    Dim run = 1, stride = 1;
    Dims tapShape{}, tapStrides{};

    Dim tapOffset(const Dim &tap) const;
  };
  int64_t leftBytes;    ///< of an element, of which a step may take several
  int64_t together = 1; ///< the steps that a piece may not split
  Dim depth;
  Layout given; ///< of the left operand
  Layout read;  ///< of the rows that the micro-kernel reads, which may be a copy
  std::optional<PairedRows> paired;
  std::optional<BlockWeights> blocks;
  /// A sum that is too long for the cache goes in passes over some of its segments, which are the
  /// pieces of each tap's run.
  EvenSplit pieces{1, 1}, passes{1, 1};
  mlir::Value segments, pointers, ownSums, widened;
  Dim rows;
};

/// Adds a product's share to the launch's estimates.
void countProduct(KernelEmitter &e, core::ProductOp op);

} // namespace nicolo
