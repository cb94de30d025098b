// Lays out weights, and finds those that programs can share.
#include "codegen/WeightLayout.h"

#include "llvm/Support/MathExtras.h"

namespace nicolo {

static llvm::StringRef contentOf(const BlobRef &blob) {
  return {blob->bytes().data(), blob->bytes().size()};
}

uint64_t WeightLayout::offsetOf(const BlobRef &blob) {
  auto [entry, isNew] = current.try_emplace(blob.operator->());
  uint64_t &offset = entry->second;
  if (!isNew)
    return offset;
  // The first program's weights are not read here, so mapped ones stay out of memory.
  if (!earlier.empty())
    if (auto equal = earlier.find(contentOf(blob)); equal != earlier.end())
      return offset = equal->second;
  offset = llvm::alignTo(bytes, blob->bytes().size() < 64 ? 16 : 64);
  pieces.emplace_back(blob, offset);
  bytes = offset + blob->bytes().size();
  return offset;
}

void WeightLayout::beginProgram() {
  current.clear();
  for (const auto &[blob, offset] : pieces)
    earlier.try_emplace(contentOf(blob), offset);
}

} // namespace nicolo
