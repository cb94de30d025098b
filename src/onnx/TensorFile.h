// Reads a .pb file that holds one TensorProto.
#pragma once

#include "core/ElementType.h"
#include "core/Weights.h"

#include <string>
#include <vector>

namespace nicolo::onnx {

struct TensorFile {
  std::string name;
  ElementType element;
  std::vector<int64_t> dims;
  /// Row-major, with whole bytes for each element. Aligned as one. Empty for strings.
  BlobRef elements = Blob::copy({});
  std::vector<std::string> strings = {};
};

/// Throws an Error that does not repeat `path`.
TensorFile readTensorFile(llvm::StringRef path);

} // namespace nicolo::onnx
