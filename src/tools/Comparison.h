// Compares a value with the one that was expected.
#pragma once

#include "tools/OwnedTensor.h"

#include <optional>

namespace nicolo {

/// The tensors in a value, in order. A map gives its keys, sorted, and then their values.
using Leaves = std::deque<OwnedTensor>;
void appendLeaves(const nicolo_value &value, Leaves &leaves);

/// A float may be off by `absolute`, plus `relative` times its own magnitude or the tensor's
/// typical one. All else must be equal.
struct Tolerance {
  std::optional<double> relative; ///< none: 1e-3, or more for a type too narrow for that
  double absolute = 1e-5;
};

struct Comparison {
  Comparison(const Leaves &actual, const Leaves &expected, const Tolerance &tolerance);

  std::string difference;   ///< empty if they agree
  double greatestError = 0; ///< among finite floats
};

} // namespace nicolo
