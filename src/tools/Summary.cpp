// Prints a value briefly, for a person to read.
#include "tools/Summary.h"

#include "driver/TypeText.h"
#include "tools/TensorElements.h"
#include "tools/Text.h"

#include "llvm/Support/Format.h"

namespace nicolo {
namespace {

constexpr int64_t shownElements = 8;
constexpr int64_t shownItems = 4;

auto number(double value) { return llvm::format("%.6g", value); }

void printStatistics(llvm::raw_ostream &os, const TensorElements &elements) {
  double least = INFINITY, greatest = -INFINITY, sum = 0;
  int64_t nans = 0;
  for (int64_t i = 0; i < elements.count; ++i) {
    if (double value = elements.real(i); std::isnan(value)) {
      ++nans;
    } else {
      least = std::min(least, value);
      greatest = std::max(greatest, value);
      sum += value;
    }
  }
  if (nans == elements.count)
    least = greatest = sum = NAN;
  os << "  min " << number(least) << "  max " << number(greatest) << "  mean "
     << number(sum / static_cast<double>(elements.count - nans));
  if (nans)
    os << "  NaNs " << nans;
}

void printTensor(llvm::raw_ostream &os, const nicolo_value &tensor, unsigned indent) {
  os << typeText(tensor);
  TensorElements elements{tensor};
  if (elements.count > shownElements && (isFloat(elements.type) || isInteger(elements.type)))
    printStatistics(os, elements);
  (os << "\n").indent(indent + 2) << "[";
  for (int64_t i = 0; i < std::min(elements.count, shownElements); ++i)
    os << (i ? ", " : "") << elements.text(i);
  os << (elements.count > shownElements ? ", ...]\n" : "]\n");
}

} // namespace

void printSummary(llvm::raw_ostream &os, llvm::StringRef name, const nicolo_value &value,
                  unsigned indent) {
  os.indent(indent) << printable(name) << ": ";
  if (value.kind == NICOLO_TENSOR)
    return printTensor(os, value, indent);

  const auto *items = static_cast<const nicolo_value *const *>(value.data);
  int64_t length = value.shape[0];
  if (value.kind == NICOLO_MAP) {
    os << "map of " << items[0]->shape[0] << "\n";
    printSummary(os, "keys", *items[0], indent + 2);
    printSummary(os, "values", *items[1], indent + 2);
    return;
  }
  os << (value.kind == NICOLO_SEQUENCE ? "sequence of " : "optional of ") << length << "\n";
  for (int64_t i = 0; i < std::min(length, shownItems); ++i)
    printSummary(os, std::to_string(i), *items[i], indent + 2);
  if (length > shownItems)
    os.indent(indent + 2) << "...\n";
}

} // namespace nicolo
