// Derives the transforms from the points by Lagrange interpolation.
#include "core/Winograd.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace nicolo {

using Row = llvm::SmallVector<double, 8>;

/// With six points, these err a quarter as much as the usual 1 and 2.
static Row finitePoints(int64_t points) {
  switch (points) {
  case 1: return {};
  case 4: return {0, 1, -1};
  default: return {0, 0.625, -0.625, 1.5, -1.5};
  }
}

/// The coefficients, lowest first, of the product of x - root.
static Row polynomialWith(const Row &roots, int64_t size) {
  Row coefficients(size, 0);
  coefficients[0] = 1;
  for (double root : roots)
    for (int64_t power = size; power-- > 0;)
      coefficients[power] = (power > 0 ? coefficients[power - 1] : 0) - root * coefficients[power];
  return coefficients;
}

WinogradAxis::WinogradAxis(int64_t points, int64_t outputs)
    : filter(points, Row(points - outputs + 1, 0)), output(outputs, Row(points, 0)) {
  Row finite = finitePoints(points);
  for (auto [number, point] : llvm::enumerate(finite)) {
    Row others = finite;
    others.erase(others.begin() + number);
    input.push_back(polynomialWith(others, points));
    double scale = 1;
    for (double other : others)
      scale *= point - other;
    for (auto [tap, weight] : llvm::enumerate(filter[number]))
      weight = std::pow(point, tap) / scale;
    for (auto [power, row] : llvm::enumerate(output))
      row[number] = std::pow(point, power);
  }
  input.push_back(polynomialWith(finite, points));
  filter.back().back() = output.back().back() = 1;
}

} // namespace nicolo
