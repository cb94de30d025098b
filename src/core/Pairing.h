// Paired sums: Winograd's inner product, for CPUs that add in other units than they multiply in.
//
// a0 b0 + a1 b1 is (a0 + b1)(a1 + b0) - a0 a1 - b0 b1, and the last two terms belong to one operand
// each, so they are summed once for a row or a column. Taking two steps of each three this way
// keeps the adders as busy as the multipliers, and runs half as fast again.
//
// The sums round like plain ones only if both operands are of one size. So each step and each
// column of the weights is scaled by a power of two to a root mean square near 1, and so is each
// row of the other operand when the model runs. The error of a sum of K such steps is then at most
// about K * 2^-22, whatever its own terms are. A row is paired only if that is below 1e-4 of a
// lower bound on the sum of |a b|, which holds for every column:
//
//   sum |a b| >= weightFloor * sum min(|a|, rowCeiling) - rowCeiling * sum max(weightFloor - |b|,
//   0)
//
// Weights on a coarse grid are not paired, since their plain sums may be exact.
#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <optional>
#include <vector>

namespace nicolo {

/// The layout of a product's `balance`, in floats.
struct Balance {
  int64_t steps, columns; ///< the columns include the last panel's padding

  /// What the left operand is multiplied by at each step. The sign alternates between pairs, which
  /// keeps their products from adding up where all values are positive.
  static int64_t stepScales() { return 0; }
  /// 1 at the first step of each pair, and else 0.
  int64_t pairStarts() const { return steps; }
  /// The sum of b0 b1 over the pairs of each column.
  int64_t columnTerms() const { return 2 * steps; }
  int64_t columnScales() const { return 2 * steps + columns; }
  /// The least sum of min(|a|, rowCeiling) with which a scaled row may be paired.
  int64_t minClippedSum() const { return 2 * (steps + columns); }
  int64_t size() const { return minClippedSum() + 1; }

  static constexpr float weightFloor = 0.0625F, rowCeiling = 0.5F;
};

/// Scales the packed [panels, steps, width] in place and returns its balance, or leaves it alone
/// if it is not fit for paired sums.
std::optional<std::vector<float>> balanceWeights(llvm::MutableArrayRef<float> packed, int64_t steps,
                                                 int64_t width);

} // namespace nicolo
