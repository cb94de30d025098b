// Finds the values whose last bit can change a result by more than its own last bit.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/DenseSet.h"

namespace nicolo {

/// An observer is a step function: a rounding, a comparison or a conversion to an integer. A
/// transcendental function hides its input from them, since its own last bit is not specified.
class RoundingObservers {
public:
  explicit RoundingObservers(mlir::ModuleOp module);

  bool isObserved(mlir::Value value) const { return observed.contains(value); }

private:
  llvm::DenseSet<mlir::Value> observed;
};

} // namespace nicolo
