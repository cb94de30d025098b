// Prepares weights for paired sums.
#include "core/Pairing.h"

#include "core/WeightGrid.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>
#include <numeric>

namespace nicolo {

/// Scales further from 1 could make a sum overflow or lose bits that a plain one keeps.
constexpr float mostScale = 0x1p30F;

/// The power of two nearest to the root mean square, or 0.
static float scaleOf(double squares, double count) {
  return squares == 0 ? 0
                      : static_cast<float>(std::exp2(std::round(std::log2(squares / count) / 2)));
}

static float inverse(float scale) { return scale == 0 ? 0 : 1 / scale; }

static bool isModerate(float scale) {
  return scale == 0 || (std::abs(scale) >= 1 / mostScale && std::abs(scale) <= mostScale);
}

std::optional<std::vector<float>> balanceWeights(llvm::MutableArrayRef<float> packed, int64_t steps,
                                                 int64_t width) {
  if (hasCoarseColumn(packed, steps, width))
    return std::nullopt;
  Balance layout{steps, static_cast<int64_t>(packed.size()) / steps};
  std::vector<float> balance(layout.size());
  llvm::MutableArrayRef stepScales(&balance[Balance::stepScales()], steps);
  llvm::MutableArrayRef columnScales(&balance[layout.columnScales()], layout.columns);
  auto eachRow = [&](auto visit) {
    for (int64_t first = 0; first < layout.columns; first += width)
      for (int64_t step = 0; step < steps; ++step)
        visit(step, first, &packed[first * steps + step * width]);
  };

  std::vector<double> squares(steps);
  eachRow([&](int64_t step, int64_t, const float *row) {
    squares[step] += std::transform_reduce(row, row + width, row, 0.0F);
  });
  float largest = scaleOf(*llvm::max_element(squares), 1);
  for (auto [step, scale] : llvm::enumerate(stepScales))
    scale = scaleOf(squares[step], 1) * inverse(largest) * (step % 6 == 0 ? -1.0F : 1.0F);
  if (!llvm::all_of(stepScales, isModerate) || largest == 0)
    return std::nullopt;

  eachRow([&](int64_t step, int64_t first, const float *row) {
    float factor = inverse(stepScales[step]), *sums = &columnScales[first];
    for (int64_t n = 0; n < width; ++n)
      sums[n] += row[n] * factor * (row[n] * factor);
  });
  auto usedSteps = static_cast<double>(steps - llvm::count(stepScales, 0));
  std::vector<float> columnFactors;
  for (float &scale : columnScales)
    columnFactors.push_back(inverse(scale = scaleOf(scale, usedSteps)));
  if (!llvm::all_of(columnScales, isModerate))
    return std::nullopt;

  std::vector<float> deficits(layout.columns);
  int lost = 0; // weights so small that their squares vanished
  eachRow([&](int64_t step, int64_t first, const float *row) {
    // The row is scaled to 0 at a step whose weights are all 0.
    float factor = inverse(stepScales[step]), floor = factor == 0 ? 0 : Balance::weightFloor;
    for (int64_t n = 0; n < width; ++n) {
      float scaled = row[n] * factor * columnFactors[first + n];
      deficits[first + n] += std::max(floor - std::abs(scaled), 0.0F);
      lost |= int(scaled == 0) & int(row[n] != 0);
    }
  });
  float maxDeficit = 0;
  for (auto [deficit, scale] : llvm::zip(deficits, columnScales))
    maxDeficit = std::max(maxDeficit, scale == 0 ? 0 : deficit);
  float minTermSum = float(steps) * 0x1p-22F / 1e-4F;
  float minClippedSum = (minTermSum + Balance::rowCeiling * maxDeficit) / Balance::weightFloor;
  // A row of normal values reaches 0.4 a step, and half of that after a Relu.
  if (lost || minClippedSum > 0.2 * usedSteps)
    return std::nullopt;
  balance[layout.minClippedSum()] = minClippedSum;

  std::vector<double> terms(layout.columns);
  eachRow([&](int64_t step, int64_t first, float *row) {
    float factor = inverse(stepScales[step]);
    for (int64_t n = 0; n < width; ++n)
      row[n] = row[n] * factor * columnFactors[first + n];
    if (step % 3 != 1 || step + 1 == steps)
      return;
    balance[layout.pairStarts() + step - 1] = 1;
    for (int64_t n = 0; n < width; ++n)
      terms[first + n] += double(row[n]) * row[n - width];
  });
  llvm::copy(terms, &balance[layout.columnTerms()]);
  return balance;
}

} // namespace nicolo
