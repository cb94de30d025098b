// Bounds on the polynomials that integer arithmetic on sizes folds to.
#include "core/Overflow.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace nicolo {
namespace {

double estimateGain(const Dim &value);

double estimateGain(const Atom &atom) {
  if (atom.isSymbol())
    return 1;
  double gain = 1;
  for (const Dim &operand : atom.operands)
    gain = std::max(gain, estimateGain(operand));
  return std::min(gain, std::max({1.0, -double(atom.range.low), double(atom.range.high)}));
}

/// Returns the factor by which `value` may exceed a product of distinct sizes. Such a product is
/// an element count, whereas a power or a large coefficient is the mark of a hash.
double estimateGain(const Dim &value) {
  constexpr double repeatedFactorGain = 0x1p11, offsetWeight = 0x1p-16;
  double gain = std::abs(double(value.constantTerm())) * offsetWeight;
  for (const Term &term : value.terms()) {
    double termGain = std::abs(double(term.coefficient));
    for (auto [index, factor] : llvm::enumerate(term.factors)) {
      bool isRepeated =
          index > 0 && factor->hash == term.factors[index - 1]->hash && factor->range.high > 1;
      termGain *= estimateGain(*factor) * (isRepeated ? repeatedFactorGain : 1);
    }
    gain += termGain;
  }
  return gain;
}

} // namespace

bool fitsType(const Dim &value, ElementType type) {
  Range range = value.range();
  // The range of a product of two sizes exceeds int64, but no element count comes near it.
  if (type == ElementType::I64)
    return value.isConstant() || (range.low > INT64_MIN && range.high < INT64_MAX) ||
           estimateGain(value) <= 0x1p20;
  return bitWidth(type) < 64 && range.low >= lowestInteger(type) &&
         range.high <= highestInteger(type);
}

bool isLikelyInt32Size(const Dim &value, bool isStrict) {
  auto isProduct = [](const Term &term) {
    return llvm::count_if(term.factors, [](const auto &atom) { return atom->range.high > 1; }) > 1;
  };
  if (value.contains(AtomKind::Value) || (isStrict && llvm::any_of(value.terms(), isProduct)))
    return false;
  return estimateGain(value) < (isStrict ? 0x1p4 : 0x1p15);
}

} // namespace nicolo
