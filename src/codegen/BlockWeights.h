// Reads panels of weights that are quantised in blocks: see BlockLayout in core/Quantized.h.
#pragma once

#include "codegen/Elements.h"
#include "core/Quantized.h"

namespace nicolo {

class BlockWeights {
public:
  /// For sums of `depth` steps, of which at most `mostWidened` are widened at a time.
  BlockWeights(KernelEmitter &e, core::ProductOp op, const Dim &depth, int64_t mostWidened);

  /// With more rows than this, it is cheaper to widen a panel once for all of them.
  static constexpr int64_t fewRows = 2;

  /// Sums each block of one of those few rows, which is contiguous at `row`.
  void prepareRow(const Dim &rowIndex, mlir::Value row);
  /// Multiplies a prepared row by a panel, which it decodes in registers. The zero points are taken
  /// out afterwards. Returns whether that cancellation may have been too inaccurate, or gave NaN.
  mlir::Value multiplyRow(const Dim &rowIndex, mlir::Value row, const Dim &panel, mlir::Value sums);
  /// The steps [from, to) of a panel, which are whole blocks, as f32 in scratch memory.
  mlir::Value widen(const Dim &panel, const Dim &from, const Dim &to);

  const BlockLayout layout;

private:
  mlir::Value blockAt(const Dim &panel, const Dim &block);
  Values rowOf(mlir::Value block, const Dim &row, mlir::Type type);
  Values negatedZeros(mlir::Value block);
  /// One code of each word as f32, which is 1 / weightOf(place) times too large.
  mlir::Value decode(mlir::Value words, int64_t place);
  mlir::Value weightOf(int64_t place);

  KernelEmitter &e;
  int64_t rowBytes, vectors;
  Dim blocks;
  mlir::VectorType reals, integers;
  mlir::Value memory, widened;
  mlir::Value rowSums; ///< for each row and block: the sum, and that of the magnitudes
};

} // namespace nicolo
