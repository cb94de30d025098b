// Derives the guard from a filter's weights, each normalized by a scale for its input channel and
// one for its output channel.
#include "core/WinogradGuard.h"

#include "core/WeightGrid.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>

namespace nicolo {
namespace {

/// A normalized weight below this adds too little to a sum of terms to count.
constexpr double smallWeight = 1.0 / 64;
/// A filter is sparse if an output has a larger share of small weights, or a tap whose mean
/// normalized weight is lower.
constexpr double maxSmallShare = 1.0 / 3, minTapMean = 1.0 / 16;
/// The probability that all terms of a window meet small weights.
constexpr double maxMissProbability = 1e-6;
/// Inputs that pass are below 2^64, so these weights keep the transforms finite.
constexpr double maxWeight = 0x1p24;

double invert(double scale) { return scale == 0 ? 0 : 1 / scale; }

class FilterStatistics {
public:
  FilterStatistics(llvm::ArrayRef<float> packed, llvm::ArrayRef<int64_t> shape)
      : channelScales(shape[3], 1), minChannelMeans(shape[3], INFINITY), packed(packed),
        tapCount(shape[1] * shape[2]), channelCount(shape[3]), width(shape[4]),
        outputScales(shape[0] * width, 1) {}

  /// Returns false if the filter is sparse, or has weights that are too large or not finite.
  bool compute() {
    normalizeOutputs();
    if (!llvm::all_of(outputScales, [](double scale) { return scale <= maxWeight; }))
      return false;
    normalizeChannels();
    normalizeOutputs();

    size_t outputCount = outputScales.size();
    std::vector<float> channelSums(channelCount * outputCount), tapSums(tapCount * outputCount),
        smallCounts(outputCount);
    visitWeights([&](int64_t tap, int64_t channel, int64_t output, double magnitude) {
      channelSums[channel * outputCount + output] += float(magnitude);
      tapSums[tap * outputCount + output] += float(magnitude);
      smallCounts[output] += magnitude < smallWeight && channelScales[channel] != 0;
    });
    auto usedChannelCount = double(channelCount - llvm::count(channelScales, 0));
    for (size_t output : llvm::seq(outputCount)) {
      if (outputScales[output] == 0)
        continue;
      smallShare = std::max(smallShare, smallCounts[output] / usedChannelCount / double(tapCount));
      for (int64_t tap : llvm::seq(tapCount))
        if (tapSums[tap * outputCount + output] < minTapMean * usedChannelCount)
          return false;
      for (auto [channel, mean] : llvm::enumerate(minChannelMeans))
        mean = std::min(mean, channelSums[channel * outputCount + output] / double(tapCount));
    }
    return usedChannelCount > 0 && smallShare <= maxSmallShare;
  }

  std::vector<double> channelScales;
  /// For each input channel, the least mean normalized weight that an output gives it.
  std::vector<double> minChannelMeans;
  /// The largest share of small weights that an output has.
  double smallShare = smallWeight;

private:
  /// Calls `visit` with each weight's tap, channel, output and normalized magnitude.
  template <typename Visit> void visitWeights(Visit visit) const {
    auto outputFactors = llvm::map_to_vector(outputScales, invert);
    const float *weight = packed.data();
    for (int64_t first = 0; weight != packed.end(); first += width)
      for (int64_t tap : llvm::seq(tapCount))
        for (int64_t channel : llvm::seq(channelCount))
          for (double factor = invert(channelScales[channel]);
               int64_t output : llvm::seq(first, first + width))
            visit(tap, channel, output, std::abs(*weight++) * factor * outputFactors[output]);
  }

  static void rescale(std::vector<double> &scales, llvm::ArrayRef<double> squareSums,
                      int64_t count) {
    for (auto [scale, sum] : llvm::zip(scales, squareSums))
      scale *= std::sqrt(sum / double(count));
  }

  /// Each of these two gives one kind of channel a root mean square of 1.
  void normalizeOutputs() {
    std::vector<double> sums(outputScales.size());
    visitWeights([&](int64_t, int64_t, int64_t output, double w) { sums[output] += w * w; });
    rescale(outputScales, sums, tapCount * channelCount);
  }

  void normalizeChannels() {
    std::vector<double> sums(channelCount);
    visitWeights([&](int64_t, int64_t channel, int64_t, double w) { sums[channel] += w * w; });
    rescale(channelScales, sums, tapCount * int64_t(outputScales.size()));
  }

  llvm::ArrayRef<float> packed;
  int64_t tapCount, channelCount, width;
  std::vector<double> outputScales;
};

} // namespace

std::optional<std::vector<float>> computeWinogradGuard(llvm::ArrayRef<float> packed,
                                                       llvm::ArrayRef<int64_t> shape,
                                                       llvm::ArrayRef<int64_t> strides) {
  int64_t channelCount = shape[3];
  FilterStatistics statistics(packed, shape);
  if (!statistics.compute() ||
      hasCoarseColumn(packed, shape[1] * shape[2] * channelCount, shape[4]))
    return std::nullopt;

  WinogradGuard layout{strides[0] * strides[1] * channelCount};
  std::vector<float> guard(layout.getSize());
  double maxScale = *llvm::max_element(statistics.channelScales);
  for (int64_t index : llvm::seq(layout.channelCount)) {
    int64_t channel = index % channelCount, phase = index / channelCount;
    double scale = statistics.channelScales[channel] / maxScale;
    guard[WinogradGuard::getErrorScalesOffset() + index] = float(scale);
    // A window that is smaller than its stride has no tap in the later phases. The factor lets a
    // channel count in full with the variation that trained weights have.
    if (phase / strides[1] < shape[1] && phase % strides[1] < shape[2])
      guard[layout.getTermScalesOffset() + index] =
          float(scale * std::min(1.0, 4 * statistics.minChannelMeans[channel]));
  }
  guard[layout.getMinTermCountOffset()] =
      float(std::log(maxMissProbability) / std::log(statistics.smallShare));
  return guard;
}

} // namespace nicolo
