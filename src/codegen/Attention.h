// What the two forms of the attention kernel share.
#pragma once

#include "codegen/UnpackedProduct.h"

namespace nicolo {

struct Attention {
  /// The row of the scores that the row `leading` of the result follows from.
  Dims scoreRow(llvm::ArrayRef<Dim> leading);
  /// Computes the row `leading` of the second product's left operand from its row of scores.
  void weigh(llvm::ArrayRef<Dim> leading, mlir::Value scores, const Rows &weights, const Dim &row);

  /// Each emits the tasks, and returns their number.
  Dim emitOnPanels();
  /// See core/FewRows.h.
  Dim emitInPlace();

  KernelEmitter &e;
  core::ProductOp scoresOp, valuesOp;
};

} // namespace nicolo
