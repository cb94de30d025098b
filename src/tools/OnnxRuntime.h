// Runs a model in ONNX Runtime, through a Python that has it installed.
#pragma once

#include "tools/Comparison.h"

#include "llvm/ADT/ArrayRef.h"

namespace nicolo {

/// Gives the values that `names` have in the model's main graph.
std::vector<Leaves> runOnnxRuntime(llvm::StringRef python, llvm::StringRef model,
                                   llvm::ArrayRef<nicolo_port> ports,
                                   llvm::ArrayRef<nicolo_value> inputs,
                                   llvm::ArrayRef<std::string> names);

} // namespace nicolo
