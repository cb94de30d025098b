// Counts the arithmetic and the memory of one run, from a program whose input shapes are fixed.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace mlir {
class Block;
} // namespace mlir

namespace nicolo {

struct Program;

struct Costs {
  /// The costs of `main`, from which `program` was made. An If counts as its dearer branch.
  Costs(mlir::Block &main, Program &program);

  std::map<std::string, double> operations; ///< by the kind of kernel
  double memoryBytes = 0; ///< of the tensors at their peak, without the inputs and the weights
  uint64_t weightBytes = 0;
  /// Whether some sizes or trip counts depend on data. Those count as 1.
  bool isLowerBound = false;
};

} // namespace nicolo
