// A short search through the ops that a value is computed from.
#pragma once

#include "core/Ops.h"

#include "llvm/ADT/SetVector.h"

namespace nicolo {

/// Whether `isGoal` holds for one of the nearest ops before `value`. A matmul ends a path.
inline bool descendsFrom(mlir::Value value, llvm::function_ref<bool(mlir::Operation *)> isGoal) {
  constexpr size_t mostValues = 128;
  llvm::SetVector<mlir::Value> reached;
  reached.insert(value);
  for (size_t next = 0; next < std::min(reached.size(), mostValues); ++next) {
    mlir::Operation *op = reached[next].getDefiningOp();
    if (!op || llvm::isa<core::MatMulOp, core::UnboxOp>(op))
      continue;
    if (isGoal(op))
      return true;
    reached.insert_range(inputsOf(op));
  }
  return false;
}

} // namespace nicolo
