// Winograd's minimal filtering along one axis: outputs = A ((G filter) * (B inputs)), which takes
// one multiplication for each input in place of one for each pair of an output and a tap.
#pragma once

#include "llvm/ADT/SmallVector.h"

#include <cstdint>

namespace nicolo {

struct WinogradAxis {
  using Matrix = llvm::SmallVector<llvm::SmallVector<double, 8>, 8>;

  /// `points` is outputs + taps - 1, and is 1, 4 or 6. Beyond the first, the points are 0, then
  /// pairs of p and -p, then infinity.
  WinogradAxis(int64_t points, int64_t outputs);

  Matrix input;  ///< B: a row for each point
  Matrix filter; ///< G: a row for each point
  Matrix output; ///< A: a row for each output
};

} // namespace nicolo
