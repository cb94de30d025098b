// A stack of working memory that settles into one chunk.
#include "Arena.h"

#include <algorithm>
#include <new>
#include <utility>

namespace nicolo::rt {

struct alignas(cacheLine) Arena::Chunk {
  Chunk *previous;
  Chunk *next;
  size_t capacity;
  size_t depth; // of the arena, at this chunk's first byte

  char *begin() { return reinterpret_cast<char *>(this + 1); }

  /// The spare line keeps a vector load that overhangs the last block readable.
  static size_t bytesFor(size_t capacity) { return sizeof(Chunk) + capacity + cacheLine; }
};

void *Arena::push(size_t used) {
  size_t bytes = alignUp(used);
  bool fits = current && depth - current->depth + bytes <= current->capacity;
  if (!fits && !advance(bytes))
    return nullptr;
  char *memory = current->begin() + (depth - current->depth);
  markUsed(memory, used, bytes + cacheLine);
  depth += bytes;
  peak = std::max(peak, depth);
  return memory;
}

bool Arena::advance(size_t bytes) {
  Chunk *&next = current ? current->next : first;
  if (!next || next->capacity < bytes) {
    freeFrom(next);
    // Room to spare, so that shapes that grow from run to run seldom need a new chunk.
    size_t wanted = std::max({bytes, peak, size_t{16} << 10});
    size_t capacity = alignUp(wanted + wanted / 4);
    void *memory = allocator.allocate(allocator.self, Chunk::bytesFor(capacity), cacheLine);
    if (!memory) {
      peak = 0; // or one greedy run could make all later ones fail
      return false;
    }
    next = new (memory) Chunk{current, nullptr, capacity, 0};
  }
  current = next;
  current->depth = depth;
  return true;
}

void Arena::pop(void *pushed) {
  auto offset = [&] {
    return reinterpret_cast<uintptr_t>(pushed) - reinterpret_cast<uintptr_t>(current->begin());
  };
  while (offset() > current->capacity)
    current = current->previous;
  depth = current->depth + offset();
  markUsed(pushed, 0, current->capacity - offset());
}

void Arena::reset() {
  if (first && first->next)
    freeFrom(first);
  current = nullptr;
  depth = 0;
}

void Arena::release() {
  freeFrom(first);
  reset();
  peak = 0;
}

void Arena::freeFrom(Chunk *&link) {
  for (Chunk *chunk = std::exchange(link, nullptr); chunk;) {
    Chunk *next = chunk->next;
    size_t bytes = Chunk::bytesFor(chunk->capacity);
    markUsed(chunk, bytes, bytes);
    allocator.deallocate(allocator.self, chunk, bytes);
    chunk = next;
  }
}

} // namespace nicolo::rt
