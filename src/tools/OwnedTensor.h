// A tensor that owns its elements, in the form that the C interface takes.
#pragma once

#include "onnx/TensorFile.h"

#include "nicolo.h"

#include <deque>

namespace nicolo {

class OwnedTensor {
public:
  explicit OwnedTensor(onnx::TensorFile contents);
  explicit OwnedTensor(const nicolo_value &tensor);
  OwnedTensor(const OwnedTensor &) = delete;
  OwnedTensor &operator=(const OwnedTensor &) = delete;

  nicolo_value value;

private:
  onnx::TensorFile file;
  std::vector<nicolo_string> strings;
};

/// Reads a .pb file, or else a .npy file, whose raw bytes are of the type `expected`.
onnx::TensorFile readTensor(llvm::StringRef path, const nicolo_type *expected);
bool isProtoFile(llvm::StringRef path);

} // namespace nicolo
