// Reads the elements of a tensor of any type.
#pragma once

#include "core/ElementType.h"

#include "nicolo.h"
#include "llvm/ADT/APInt.h"

#include <numeric>
#include <vector>

namespace nicolo {

struct TensorElements {
  const nicolo_value &tensor;
  ElementType type = static_cast<ElementType>(tensor.element_type);
  int64_t count =
      std::accumulate(tensor.shape, tensor.shape + tensor.rank, size_t{1}, std::multiplies());

  template <typename T> T at(int64_t index) const {
    return static_cast<const T *>(tensor.data)[index];
  }
  /// These two are not for strings and complex numbers.
  llvm::APInt bits(int64_t index) const;
  double real(int64_t index) const {
    if (!table.empty())
      return table[table.size() > 256 ? at<uint16_t>(index) : at<uint8_t>(index)];
    switch (type) {
    case ElementType::F32: return at<float>(index);
    case ElementType::F64: return at<double>(index);
    case ElementType::I32: return at<int32_t>(index);
    case ElementType::U32: return at<uint32_t>(index);
    case ElementType::I64: return double(at<int64_t>(index));
    case ElementType::U64: return double(at<uint64_t>(index));
    default: return decode(bits(index));
    }
  }
  std::string text(int64_t index) const;

  double decode(const llvm::APInt &word) const;
  std::vector<float> tabulate() const;
  /// For many elements of one or two bytes, the value of each pattern of bits.
  std::vector<float> table = tabulate();
};

} // namespace nicolo
