// Compares each column's largest weight with the lowest bit that any of its weights has set.
#include "core/WeightGrid.h"

#include <bit>
#include <cmath>

namespace nicolo {

/// Trained weights span more than this many grid steps even in bf16.
constexpr float maxGridSteps = 4096;

static bool isCoarse(const float *column, int64_t stepCount, int64_t width) {
  float maxMagnitude = 0, gridStep = INFINITY;
  for (int64_t step = 0; step < stepCount; ++step) {
    float magnitude = std::abs(column[step * width]);
    if (magnitude == 0)
      continue;
    int lowestBit = std::countr_zero(std::bit_cast<uint32_t>(magnitude) | 1U << 23);
    gridStep = std::min(gridStep, std::exp2(std::logb(magnitude) + float(lowestBit - 23)));
    maxMagnitude = std::max(maxMagnitude, magnitude);
    if (gridStep < 1 && maxMagnitude > maxGridSteps * gridStep)
      return false;
  }
  return maxMagnitude > 0;
}

bool hasCoarseColumn(llvm::ArrayRef<float> packed, int64_t stepCount, int64_t width) {
  for (; !packed.empty(); packed = packed.drop_front(stepCount * width))
    for (int64_t column = 0; column < width; ++column)
      if (isCoarse(&packed[column], stepCount, width))
        return true;
  return false;
}

} // namespace nicolo
