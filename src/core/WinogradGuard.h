// The guard that decides, tile by tile, whether Winograd's algorithm is as accurate as required.
//
// The transforms mix all inputs of a tile, so the error of each output follows the whole tile: it
// is up to about 100 * 2^-24 times the 2-norm of the inputs, each weighted by its channel's typical
// weight. That error must stay below 1e-4 of the sum of |w x| over the output's own window. The
// guard bounds that sum from below by a weighted 1-norm of inputs inside the window. A tile passes
// if, for each window,
//
//   - the 1-norm is at least `minNormRatio` times the tile's 2-norm, and
//   - it is spread over so many inputs that they cannot all meet small weights by chance.
//
// NaN, infinity and inputs whose squares overflow fail these comparisons.
#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <optional>
#include <vector>

namespace nicolo {

/// The layout of a core.winograd's `guard`, in floats.
struct WinogradGuard {
  int64_t channelCount; ///< of the op's input, so with the phases of the strides

  /// For each channel, its typical weight.
  static int64_t getErrorScalesOffset() { return 0; }
  /// For each channel, the same, but lowered to what the output that uses it least gives it.
  int64_t getTermScalesOffset() const { return channelCount; }
  /// The least effective number of terms: the square of their 1-norm over that of their 2-norm.
  int64_t getMinTermCountOffset() const { return 2 * channelCount; }
  int64_t getSize() const { return 2 * channelCount + 1; }

  static constexpr double minNormRatio = 0.2;
  /// Below this 1-norm, the squares in the 2-norms underflow.
  static constexpr double minNorm = 0x1p-50;
};

/// The guard for a filter that is packed in `shape`: [panels, window..., channels, panel width].
/// A filter has none if it is sparse, on a coarse grid or not of moderate magnitude.
std::optional<std::vector<float>> computeWinogradGuard(llvm::ArrayRef<float> packed,
                                                       llvm::ArrayRef<int64_t> shape,
                                                       llvm::ArrayRef<int64_t> strides);

} // namespace nicolo
