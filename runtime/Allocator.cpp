// The default allocator.
#include "Allocator.h"

#include <cstdlib>
#include <sys/mman.h>

namespace nicolo::rt {
namespace {

constexpr size_t hugePage = size_t{2} << 20;
constexpr size_t smallestMapping = hugePage / 2;

void *allocate(void *, size_t bytes, size_t alignment) {
  if (bytes < smallestMapping)
    return std::aligned_alloc(alignment, alignUp(bytes, alignment));

  // Only aligned ranges get huge pages, so map one more and cut off both ends.
  size_t size = alignUp(bytes, hugePage);
  void *mapping =
      mmap(nullptr, size + hugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return nullptr;
  size_t head = -reinterpret_cast<uintptr_t>(mapping) % hugePage;
  char *memory = static_cast<char *>(mapping) + head;
  if (head)
    munmap(mapping, head);
  munmap(memory + size, hugePage - head);
  madvise(memory, size, MADV_HUGEPAGE);
  return memory;
}

void deallocate(void *, void *memory, size_t bytes) {
  if (bytes < smallestMapping)
    std::free(memory);
  else
    munmap(memory, alignUp(bytes, hugePage));
}

} // namespace

nicolo_allocator systemAllocator() { return {nullptr, allocate, deallocate}; }

} // namespace nicolo::rt
