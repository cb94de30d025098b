// Recycles the blocks that hold a context's values, including those that the caller has had.
#pragma once

#include "Allocator.h"

#include <atomic>

namespace nicolo::rt {

/// A block is live (it belongs to the current run), cached, or lent (it is part of an output).
/// Only `giveBack` may be called from outside the context's thread.
class Heap {
public:
  /// Each block starts this far into a cache line.
  static constexpr size_t blockOffset = 32;

  static Heap *create(const nicolo_allocator &allocator);
  /// Frees the cache. The heap itself goes with the last lent block.
  void close();

  /// A live block, or null if there is no memory. `bytes` is not much above maxBytes.
  void *allocate(size_t bytes);
  void free(void *memory);
  void lend(void *memory);
  static void giveBack(void *memory);

  size_t bytesInRun() const { return runBytes; }

  void beginRun();
  /// Frees every live block.
  void endRun();
  /// Between runs, frees the cache.
  void release();

private:
  static constexpr size_t leastCacheLimit = size_t{1} << 20;

  struct Block {
    Block *previous;
    Block *next;
    Heap *heap;
    uint64_t sizeClass;
  };
  static_assert(sizeof(Block) == blockOffset);

  struct Shelf {
    Block *blocks = nullptr;
    uint64_t lastUse = 0;
  };

  explicit Heap(const nicolo_allocator &allocator) : allocator(allocator) {}

  void unlink(Block *block);
  void shelve(Block *block);
  void shelveReturned(Block *blocks);
  void trim(size_t limit);
  void deallocate(Block *block);
  void settle(int64_t blocks);

  nicolo_allocator allocator;
  Block live{&live, &live, this, 0};
  size_t runBytes = 0; // live, or lent by this run
  size_t peakBytes = 0;
  size_t cachedBytes = 0;
  uint64_t clock = 0;
  int64_t lent = 0;
  Shelf shelves[4 * 48];

  std::atomic<size_t> cacheLimit = leastCacheLimit;
  std::atomic<Block *> returned = nullptr; // `&live` once closed
  std::atomic<size_t> returnedBytes = 0;   // of large blocks only
  // Falls for each lent block that is freed outright, and rises by `lent` on closing, so whoever
  // brings it back to zero is the last user.
  std::atomic<int64_t> balance = 0;
};

} // namespace nicolo::rt
