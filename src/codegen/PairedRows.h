// The run-time half of paired sums: see core/Pairing.h.
#pragma once

#include "codegen/Elements.h"
#include "core/Pairing.h"

namespace nicolo {

/// A block of rows of a left operand, scaled, in scratch memory.
class PairedRows {
public:
  PairedRows(KernelEmitter &e, core::ProductOp op, int64_t steps, int64_t mostRows);

  mlir::Value row(const Dim &number) { return e.advance(rows, number * pitch); }

  /// Where a stretch of a row's steps lies.
  struct Stretch {
    mlir::Value start;
    Dim stride, length, firstStep;
  };
  /// Prepares `count` rows. For each, `stretches` visits those that make it up.
  void prepare(
      const Dim &count,
      llvm::function_ref<void(const Dim &, llvm::function_ref<void(const Stretch &)>)> stretches);

  /// Whether all rows of a tile are fit for paired sums, as an i1.
  mlir::Value canPair(const Dim &top, const Dim &height);

  /// What turns the sums of a row into the product's own. `isPaired` is what canPair gave.
  KernelEmitter::Correction correction(const Dim &number, mlir::Value isPaired);

private:
  void balanceRow(const Dim &number);
  mlir::Value apply(Fn fn, mlir::Value a, mlir::Value b);

  KernelEmitter &e;
  Balance layout;
  int64_t pitch;
  mlir::VectorType vector;
  mlir::Value balance, rows;
  mlir::Value squares; ///< a vector of partial sums for each row
  mlir::Value scales, terms;
  mlir::Value unfit; ///< for each row, how many before it cannot be paired
};

} // namespace nicolo
