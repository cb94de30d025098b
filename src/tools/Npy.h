// NumPy's .npy files.
#pragma once

#include "onnx/TensorFile.h"

#include "nicolo.h"

namespace nicolo {

/// NumPy stores the types that it lacks, such as bfloat16, as raw bytes. Those are read as
/// `expected`. Throws an Error that does not repeat `path`.
onnx::TensorFile readNpy(llvm::StringRef path, ElementType expected);

void writeNpy(llvm::StringRef path, const nicolo_value &tensor);

} // namespace nicolo
