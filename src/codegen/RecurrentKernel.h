// A whole loop over time as one kernel: see core/Recurrence.h.
#pragma once

#include "codegen/Kernel.h"

namespace nicolo {

/// The kernel's arguments are the context, the memory of each of the loop's results, of each of its
/// initial states and of each of `inputs`, and the value of each symbol.
struct RecurrentKernel {
  RecurrentKernel(core::LoopOp loop, KernelSet &kernels);

  Launch launch;
  llvm::SmallVector<mlir::Value> inputs; ///< the tensors from outside the loop
};

} // namespace nicolo
