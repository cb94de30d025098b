// Ownership of the bytes of constant tensors.
#include "core/Weights.h"

#include "llvm/Support/Alignment.h"
#include "llvm/Support/Process.h"

#include <sys/mman.h>
#include <vector>

namespace nicolo {

BlobRef::BlobRef(std::shared_ptr<Blob> shared)
    : blob(std::move(shared)),
      hash(blob->isSmall() ? llvm::hash_value(blob->bytes()) : llvm::hash_value(blob.get())) {}

bool BlobRef::operator==(const BlobRef &other) const {
  return blob == other.blob ||
         (blob && other && blob->isSmall() && other->isSmall() && blob->bytes() == other->bytes());
}

BlobRef Blob::copy(llvm::ArrayRef<char> bytes) {
  auto owned = std::make_shared<std::vector<char>>(bytes.begin(), bytes.end());
  return own(*owned, owned);
}

BlobRef Blob::own(llvm::ArrayRef<char> bytes, std::shared_ptr<const void> owner) {
  return mapped(bytes, std::move(owner), "", 0);
}

BlobRef Blob::mapped(llvm::ArrayRef<char> bytes, std::shared_ptr<const void> owner,
                     std::string file, uint64_t offset) {
  auto blob = std::make_shared<Blob>();
  blob->data = bytes;
  blob->size = bytes.size();
  blob->owner = std::move(owner);
  blob->path = std::move(file);
  blob->start = offset;
  return BlobRef(blob);
}

void Blob::release() {
  if (isSmall() || data.empty())
    return;
  if (!path.empty()) {
    // Other blobs share the mapping, so drop only the pages that lie wholly in this one.
    llvm::Align page(llvm::sys::Process::getPageSizeEstimate());
    size_t skip = std::min<size_t>(llvm::offsetToAlignedAddr(data.data(), page), size);
    madvise(const_cast<char *>(data.data()) + skip, llvm::alignDown(size - skip, page.value()),
            MADV_DONTNEED);
  }
  data = {};
  owner.reset();
}

} // namespace nicolo
