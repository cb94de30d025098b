// Where the runtime's memory comes from.
#pragma once

#include "include/nicolo.h"

#if __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#endif

namespace nicolo::rt {

/// The alignment of all memory that the runtime hands out.
constexpr size_t cacheLine = 64;

/// More than any machine has, and small enough that sums of a few sizes cannot overflow.
constexpr int64_t maxBytes = int64_t{1} << 46;

constexpr size_t alignUp(size_t bytes, size_t alignment = cacheLine) {
  return (bytes + alignment - 1) & ~(alignment - 1);
}

/// Tells AddressSanitizer, in a build that has it, that only the first `used` bytes may be touched.
inline void markUsed([[maybe_unused]] void *memory, [[maybe_unused]] size_t used,
                     [[maybe_unused]] size_t bytes) {
#if __has_feature(address_sanitizer)
  ASAN_POISON_MEMORY_REGION(memory, bytes);
  ASAN_UNPOISON_MEMORY_REGION(memory, used);
#endif
}

/// The C library's heap for small blocks, and huge pages for large ones.
nicolo_allocator systemAllocator();

} // namespace nicolo::rt
