// A stack of working memory that settles into one chunk.
#pragma once

#include "Allocator.h"

namespace nicolo::rt {

class Arena {
public:
  explicit Arena(const nicolo_allocator &allocator) : allocator(allocator) {}
  Arena(const Arena &) = delete;
  Arena &operator=(const Arena &) = delete;
  ~Arena() { freeFrom(first); }

  /// Null if there is no memory. `used` is at most maxBytes.
  void *push(size_t used);
  void pop(void *pushed);
  /// Pops everything. If one chunk was not enough, the next push makes one that would have been.
  void reset();
  /// Frees all memory, and forgets how much was needed. Nothing may be pushed.
  void release();
  size_t bytesPushed() const { return depth; }

private:
  struct Chunk;

  bool advance(size_t bytes);
  void freeFrom(Chunk *&link);

  nicolo_allocator allocator;
  Chunk *first = nullptr;
  Chunk *current = nullptr; // null until a run's first push
  size_t depth = 0;         // bytes pushed, over all chunks
  size_t peak = 0;
};

} // namespace nicolo::rt
