// Determinants, by elimination with partial pivoting.
#include "Call.h"

#include <algorithm>
#include <cmath>

namespace nicolo::rt {
namespace {

double eliminate(double *matrix, int64_t size) {
  double result = 1;
  for (int64_t column = 0; column < size && result != 0; ++column) {
    double *top = matrix + column * size, *pivot = top, *end = matrix + size * size;
    for (double *row = top; row < end; row += size)
      if (std::abs(row[column]) > std::abs(pivot[column]) || std::isnan(row[column]))
        pivot = row;
    if (pivot != top) {
      std::swap_ranges(top, top + size, pivot);
      result = -result;
    }
    result *= top[column];
    for (double *row = top + size; row < end; row += size) {
      double factor = row[column] / top[column];
      for (int64_t at = column + 1; at < size; ++at)
        row[at] -= factor * top[at];
    }
  }
  return result;
}

} // namespace

/// (float64 [..., n, n]) -> float64 [...]
NICOLO_KERNEL(determinant) {
  const Value &matrices = *call.inputs[0];
  call.outputs[0] =
      newTensor(call.context, NICOLO_FLOAT64, matrices.dims().first(matrices.rank - 2));
  std::span results = call.outputs[0]->elements<double>();
  std::span all = matrices.elements<double>();
  int64_t size = matrices.dims().back(), area = size * size;
  call.parallel(std::ssize(results), std::ssize(all) * (size / 8 + 1), area * 8,
                [&](int64_t number, void *scratch) {
                  auto *copy = static_cast<double *>(scratch);
                  std::ranges::copy(all.subspan(number * area, area), copy);
                  results[number] = eliminate(copy, size);
                });
}

} // namespace nicolo::rt
