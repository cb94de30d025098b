// The run-time half of core/WinogradGuard.h.
#pragma once

#include "codegen/Elements.h"

namespace nicolo {

/// Whether one tile passes the guard of `op`, as an i1. `outputCounts` are the rows and columns of
/// the tile that lie within the result. `loadInput` loads a vector of channels from the tile's
/// input pixel with a row-major index.
mlir::Value emitGuardCheck(KernelEmitter &e, core::WinogradOp op, llvm::ArrayRef<Dim> outputCounts,
                           llvm::function_ref<mlir::Value(int64_t, const Dim &)> loadInput);

} // namespace nicolo
