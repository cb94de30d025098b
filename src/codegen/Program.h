// A fused model as code: its kernels, and the function that allocates memory and launches them.
#pragma once

#include "codegen/Kernel.h"
#include "codegen/Site.h"
#include "codegen/WeightLayout.h"

namespace nicolo {

struct Program {
  /// With `sites`, the code reports each step to its context's observer, and they are listed there.
  /// With `guards`, it rehearses each launch, as runtime/Guards.h describes.
  Program(mlir::ModuleOp fused, const Target &target, WeightLayout &weights,
          std::vector<Site> *sites, bool guards);

  /// The first module holds nicolo_model_main.
  KernelSet kernels;
  /// Has gained the weights that the code reads.
  WeightLayout &weights;
};

} // namespace nicolo
