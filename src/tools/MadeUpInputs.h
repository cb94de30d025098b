// Invents plausible tensors for the inputs that no file is given for.
#pragma once

#include "onnx/TensorFile.h"

#include "nicolo.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringMap.h"

namespace nicolo {

struct InputSizes {
  std::vector<std::string> dims;   ///< each as "batch=1"
  std::vector<std::string> shapes; ///< each as "x=1x3x224x224"
};

class MadeUpInputs {
public:
  /// Throws if `sizes` name what `ports` do not have.
  MadeUpInputs(const InputSizes &sizes, llvm::ArrayRef<nicolo_port> ports);

  /// Takes the named dimensions that have no size yet from a tensor that is given.
  void learn(const nicolo_type &type, llvm::ArrayRef<int64_t> shape);
  /// The same every time. It guesses sizes and values from the names of inputs and dimensions.
  onnx::TensorFile make(const nicolo_port &port);
  /// False if neither the model nor the sizes give it a rank.
  bool hasShapeFor(const nicolo_port &port) const;
  std::vector<int64_t> shapeFor(const nicolo_port &port);

private:
  llvm::StringMap<int64_t> dims;
  llvm::StringMap<std::vector<int64_t>> shapes;
};

/// The tensor type that `type` is or holds.
const nicolo_type &tensorWithin(const nicolo_type &type);

} // namespace nicolo
