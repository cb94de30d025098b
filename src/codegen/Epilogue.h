// Takes the sums of a tuned op through the elementwise ops after it, while they are in the cache.
#pragma once

#include "codegen/Elements.h"

namespace nicolo {

/// Some neighbouring columns of one row of a tuned op's result.
struct Sums {
  mlir::Operation *op;

  mlir::Value memory;
  Dim first;
  int64_t width; ///< the columns in memory; those past the result's last are ignored

  KernelEmitter::Correction correction{};
};

/// Runs `body` for the values of the variable `column` in a panel of `width` from `first`.
void emitPanel(KernelEmitter &e, const Dim &column, const Dim &first, int64_t width,
               llvm::function_ref<void()> body);

/// `row` is the index without its column. Computes the elements of `end` that the sums lead to, and
/// hands each vector of them to `sink` with its index and the column of the sums.
void emitEpilogue(KernelEmitter &e, const Sums &sums, llvm::ArrayRef<Dim> row, mlir::Value end,
                  llvm::function_ref<void(const Dims &index, const Dim &column)> sink);

/// Stores the group's result.
void emitEpilogue(KernelEmitter &e, const Sums &sums, llvm::ArrayRef<Dim> row);

} // namespace nicolo
