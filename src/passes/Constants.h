// Finds the values that can be computed when compiling.
#pragma once

#include "core/Ops.h"

namespace nicolo {

class Constants {
public:
  /// Whether `value` follows from weights alone, and is not far larger than they are.
  bool contains(mlir::Value value) { return sourceBytes(value).has_value(); }

private:
  std::optional<double> sourceBytes(mlir::Value value);
  std::optional<double> analyse(mlir::Operation *op);

  llvm::DenseMap<mlir::Value, std::optional<double>> known;
  double weightBytes = 0; ///< of all the weights that were met
};

} // namespace nicolo
