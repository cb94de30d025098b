// Allocates the memory of strings, and frees it in loops by mark and sweep.
//
// Generated kernels copy strings as plain pointers, so they cannot be reference-counted. Between
// two iterations, only the loop-carried values can refer to a string that the loop has created.
#include "Context.h"
#include "Value.h"

#include <algorithm>
#include <new>
#include <utility>

namespace nicolo::rt {

/// Precedes `bytes` of strings and characters.
struct StringBlock {
  StringBlock *older;
  size_t bytes;
  bool isReachable = false;
};

struct StringScope {
  StringBlock *firstOutside;  // the newest block that predates the loop
  size_t collectionThreshold; // compared with Context::stringBytes
};

namespace {

constexpr size_t minCollectionBytes = size_t{32} << 10;

uintptr_t getAddress(const void *pointer) { return reinterpret_cast<uintptr_t>(pointer); }

struct Marker {
  std::span<StringBlock *> blocks; // sorted by address
  size_t visitedCount = 0;

  /// Marks the block that holds `size` bytes at `pointer`. False if none does.
  bool markBlock(const void *pointer, size_t size) const {
    auto next = std::ranges::upper_bound(blocks, getAddress(pointer), {}, getAddress);
    if (next == blocks.begin())
      return false;
    StringBlock &block = **--next;
    size_t offset = getAddress(pointer) - getAddress(&block + 1);
    if (offset > block.bytes || size > block.bytes - offset)
      return false;
    return block.isReachable = true;
  }

  void markValue(const Value &value) {
    ++visitedCount;
    if (value.kind != NICOLO_TENSOR) {
      for (const Value *item : value.items())
        markValue(*item);
    } else if (value.element_type == NICOLO_STRING) {
      visitedCount += value.elementCount();
      // An element may be uninitialized, so it is dereferenced only if it points into a block.
      for (const char *element : value.elements<const char *>())
        if (nicolo_string string; markBlock(element, sizeof string)) {
          std::memcpy(&string, element, sizeof string);
          markBlock(string.data, string.size);
        }
    }
  }
};

} // namespace

char *Context::allocateStringBlock(size_t bytes) {
  stringBlocks = new (allocate(sizeof(StringBlock) + bytes)) StringBlock{stringBlocks, bytes};
  stringBytes += bytes;
  return reinterpret_cast<char *>(stringBlocks + 1);
}

StringScope *nicolo_rt_push_string_scope(Context *context) {
  return new (nicolo_rt_push(context, sizeof(StringScope)))
      StringScope{context->stringBlocks, context->stringBytes + minCollectionBytes};
}

void nicolo_rt_collect_strings(Context *context, StringScope *scope, Value *const *carried,
                               int64_t count) {
  if (context->stringBytes < scope->collectionThreshold)
    return;
  size_t blockCount = 0;
  for (auto *block = context->stringBlocks; block != scope->firstOutside; block = block->older)
    ++blockCount;
  Marker marker{
      {static_cast<StringBlock **>(context->allocate(blockCount * sizeof(void *))), blockCount}};
  for (StringBlock *block = context->stringBlocks; StringBlock *&entry : marker.blocks)
    entry = std::exchange(block, block->older);
  std::ranges::sort(marker.blocks, {}, getAddress);
  for (const Value *value : std::span(carried, count))
    marker.markValue(*value);

  size_t reachableBytes = 0;
  context->stringBlocks = scope->firstOutside;
  for (StringBlock *block : marker.blocks) {
    if (std::exchange(block->isReachable, false)) {
      block->older = std::exchange(context->stringBlocks, block);
      reachableBytes += block->bytes;
    } else {
      context->stringBytes -= block->bytes;
      context->heap.free(block);
    }
  }
  context->heap.free(marker.blocks.data());
  // The allocation between two collections pays for the second, so the total cost is linear.
  scope->collectionThreshold =
      context->stringBytes +
      std::max(minCollectionBytes, reachableBytes + marker.visitedCount * sizeof(void *));
}

} // namespace nicolo::rt
