// Finds the elements that differ, and names the worst.
#include "tools/Comparison.h"

#include "driver/TypeText.h"
#include "tools/TensorElements.h"
#include "tools/Timing.h"

#include "runtime/ElementTypes.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/Support/FormatVariadic.h"

using llvm::ArrayRef;
using llvm::formatv;

namespace nicolo {
namespace {

ArrayRef<int64_t> shapeOf(const nicolo_value &tensor) {
  return ArrayRef(tensor.shape, tensor.rank);
}

llvm::StringRef stringAt(const TensorElements &elements, int64_t index) {
  auto string = elements.at<nicolo_string>(index);
  return {string.data, string.size};
}

void appendMap(const nicolo_value &keys, const nicolo_value &values, Leaves &leaves) {
  TensorElements elements{keys};
  auto order = llvm::to_vector(llvm::seq(elements.count));
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return elements.type == ElementType::String ? stringAt(elements, a) < stringAt(elements, b)
                                                : elements.real(a) < elements.real(b);
  });
  for (nicolo_value list : {keys, values}) {
    int64_t width = list.kind == NICOLO_TENSOR ? rt::elementInfo(list.element_type).bytes : 8;
    std::vector<char> sorted;
    for (int64_t index : order)
      llvm::append_range(sorted, ArrayRef(static_cast<char *>(list.data) + index * width, width));
    list.data = sorted.data();
    appendLeaves(list, leaves);
  }
}

/// The median of the magnitudes that are finite and not zero. Masks and ReLUs do not sway it.
double typicalMagnitude(const TensorElements &elements) {
  std::vector<double> magnitudes;
  for (int64_t i = 0; i < elements.count; ++i)
    if (double magnitude = std::abs(elements.real(i)); magnitude > 0 && std::isfinite(magnitude))
      magnitudes.push_back(magnitude);
  return magnitudes.empty() ? 0 : percentile(magnitudes, 50);
}

std::string positionOf(int64_t index, ArrayRef<int64_t> shape) {
  std::vector<int64_t> position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    position[axis] = index % shape[axis];
  return formatv("[{0:$[,]}]", llvm::iterator_range(position));
}

/// A complex tensor as its real and imaginary parts, along one more axis that `shape` keeps.
nicolo_value asReal(nicolo_value tensor, std::vector<int64_t> &shape) {
  if (tensor.element_type != NICOLO_COMPLEX64 && tensor.element_type != NICOLO_COMPLEX128)
    return tensor;
  shape = shapeOf(tensor);
  shape.push_back(2);
  return {NICOLO_TENSOR, tensor.element_type == NICOLO_COMPLEX64 ? NICOLO_FLOAT32 : NICOLO_FLOAT64,
          std::ssize(shape), shape.data(), tensor.data};
}

std::string compare(const TensorElements &actual, const TensorElements &expected,
                    const Tolerance &tolerance, double &greatestError) {
  bool isInexact = isFloat(expected.type);
  double typical = 0, relative = 0;
  if (isInexact) {
    typical = typicalMagnitude(expected);
    int precision = int(llvm::APFloat::semanticsPrecision(floatSemantics(expected.type)));
    relative = tolerance.relative.value_or(std::clamp(std::ldexp(16, -precision), 1e-3, 0.25));
  }
  // By how much an element exceeds its tolerance.
  auto excess = [&](int64_t i) -> double {
    if (expected.type == ElementType::String)
      return stringAt(actual, i) != stringAt(expected, i);
    if (!isInexact)
      return actual.bits(i) != expected.bits(i);
    double a = actual.real(i), b = expected.real(i);
    if (!std::isfinite(a) || !std::isfinite(b))
      return a == b || (std::isnan(a) && std::isnan(b)) ? 0 : INFINITY;
    greatestError = std::max(greatestError, std::abs(a - b));
    return std::abs(a - b) - tolerance.absolute - (relative * std::max(std::abs(b), typical));
  };
  int64_t wrong = 0, worst = 0;
  double most = 0;
  for (int64_t i = 0; i < expected.count; ++i) {
    double amount = excess(i);
    wrong += amount > 0;
    if (amount > most)
      most = amount, worst = i;
  }
  if (!wrong)
    return "";
  return formatv("{0} of {1} elements differ; {2} is {3}, expected {4}", wrong, expected.count,
                 positionOf(worst, shapeOf(expected.tensor)), actual.text(worst),
                 expected.text(worst));
}

} // namespace

void appendLeaves(const nicolo_value &value, Leaves &leaves) {
  const auto *items = static_cast<const nicolo_value *const *>(value.data);
  if (value.kind == NICOLO_TENSOR)
    leaves.emplace_back(value);
  else if (value.kind == NICOLO_MAP)
    appendMap(*items[0], *items[1], leaves);
  else
    for (const nicolo_value *item : ArrayRef(items, value.shape[0]))
      appendLeaves(*item, leaves);
}

Comparison::Comparison(const Leaves &actual, const Leaves &expected, const Tolerance &tolerance) {
  if (actual.size() != expected.size())
    difference = formatv("it holds {0} tensors, expected {1}", actual.size(), expected.size());
  for (size_t i = 0; i < actual.size() && difference.empty(); ++i) {
    const nicolo_value &a = actual[i].value, &b = expected[i].value;
    std::vector<int64_t> shape, sameShape;
    if (a.element_type != b.element_type || shapeOf(a) != shapeOf(b))
      difference = "it is " + typeText(a) + ", expected " + typeText(b);
    else
      difference = compare({asReal(a, shape)}, {asReal(b, sameShape)}, tolerance, greatestError);
    if (!difference.empty() && actual.size() > 1)
      difference = formatv("tensor {0}: {1}", i, difference);
  }
}

} // namespace nicolo
