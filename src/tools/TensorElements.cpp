// An element as bits, as a number and as text.
#include "tools/TensorElements.h"

#include "tools/Text.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/Format.h"

namespace nicolo {

llvm::APInt TensorElements::bits(int64_t index) const {
  int64_t bytes = byteWidth(type);
  uint64_t word = 0;
  std::memcpy(&word, static_cast<const char *>(tensor.data) + index * bytes, bytes);
  return llvm::APInt(64, word).trunc(bitWidth(type));
}

double TensorElements::decode(const llvm::APInt &word) const {
  return isFloat(type) ? llvm::APFloat(floatSemantics(type), word).convertToDouble()
                       : word.roundToDouble(isSigned(type));
}

std::vector<float> TensorElements::tabulate() const {
  std::vector<float> values;
  if ((isFloat(type) || isInteger(type)) && byteWidth(type) <= 2)
    if (int64_t patterns = int64_t{1} << 8 * byteWidth(type); count > patterns)
      for (int64_t word = 0; word < patterns; ++word)
        values.push_back(float(decode(llvm::APInt(64, word).trunc(bitWidth(type)))));
  return values;
}

std::string TensorElements::text(int64_t index) const {
  std::string text;
  llvm::raw_string_ostream os(text);
  auto printComplex = [&](double re, double im) { os << llvm::format("%.6g%+.6gj", re, im); };
  if (type == ElementType::String)
    os << '"' << printable({at<nicolo_string>(index).data, at<nicolo_string>(index).size}) << '"';
  else if (type == ElementType::Bool)
    os << (at<char>(index) ? "true" : "false");
  else if (type == ElementType::Complex64)
    printComplex(at<float>(2 * index), at<float>(2 * index + 1));
  else if (type == ElementType::Complex128)
    printComplex(at<double>(2 * index), at<double>(2 * index + 1));
  else if (isInteger(type))
    bits(index).print(os, isSigned(type));
  else
    os << llvm::format("%.6g", real(index));
  return text;
}

} // namespace nicolo
