// Computes what depends on weights alone, such as their packing, once and for all.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace nicolo {

/// Replaces each group of constants by its result. The groups are compiled for the host as one
/// batch by the usual code generator, and run in this process. `shrink` is called after every few
/// dozen megabytes and at the end, and may change the constants that no such group still reads.
void foldWeights(mlir::ModuleOp fused, llvm::function_ref<void()> shrink = [] {});

} // namespace nicolo
