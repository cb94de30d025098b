// Recycles the blocks that hold a context's values, including those that the caller has had.
#include "Heap.h"

#include <algorithm>
#include <bit>
#include <new>

namespace nicolo::rt {
namespace {

// Four sizes to each doubling, from 256 bytes.
size_t bytesOf(uint64_t sizeClass) { return (4 + sizeClass % 4) << (sizeClass / 4 + 6); }

uint64_t classOf(size_t bytes) {
  if (bytes <= bytesOf(0))
    return 0;
  uint64_t shift = std::bit_width(bytes - 1) - 3;
  return (shift - 6) * 4 + ((bytes - 1) >> shift) - 3;
}

constexpr size_t largeBlock = size_t{64} << 10;

} // namespace

Heap *Heap::create(const nicolo_allocator &allocator) {
  void *memory = allocator.allocate(allocator.self, sizeof(Heap), cacheLine);
  return memory ? new (memory) Heap(allocator) : nullptr;
}

void Heap::close() {
  shelveReturned(returned.exchange(&live, std::memory_order_acquire));
  trim(0);
  settle(lent);
}

void Heap::settle(int64_t blocks) {
  if (balance.fetch_add(blocks, std::memory_order_acq_rel) + blocks == 0)
    allocator.deallocate(allocator.self, this, sizeof(Heap));
}

void *Heap::allocate(size_t bytes) {
  uint64_t sizeClass = classOf(bytes + sizeof(Block));
  size_t size = bytesOf(sizeClass);
  Shelf &shelf = shelves[sizeClass];
  shelf.lastUse = ++clock;

  Block *block = shelf.blocks;
  if (block) {
    shelf.blocks = block->next;
    cachedBytes -= size;
  } else {
    trim(cacheLimit.load(std::memory_order_relaxed));
    block = static_cast<Block *>(allocator.allocate(allocator.self, size, cacheLine));
    if (!block)
      return nullptr;
  }
  markUsed(block, sizeof(Block) + bytes, size);
  *block = {&live, live.next, this, sizeClass};
  live.next->previous = block;
  live.next = block;

  runBytes += size;
  if (runBytes > peakBytes) {
    peakBytes = runBytes;
    cacheLimit.store(2 * peakBytes + leastCacheLimit, std::memory_order_relaxed);
  }
  return block + 1;
}

void Heap::free(void *memory) {
  Block *block = static_cast<Block *>(memory) - 1;
  unlink(block);
  runBytes -= bytesOf(block->sizeClass);
  shelve(block);
}

void Heap::lend(void *memory) {
  unlink(static_cast<Block *>(memory) - 1);
  ++lent;
}

void Heap::giveBack(void *memory) {
  Block *block = static_cast<Block *>(memory) - 1;
  Heap &heap = *block->heap;

  // An idle context must not hoard what a caller gathered over many runs and then dropped.
  size_t size = bytesOf(block->sizeClass);
  markUsed(block, sizeof(Block), size);
  bool keep =
      size < largeBlock || heap.returnedBytes.fetch_add(size, std::memory_order_relaxed) + size <=
                               heap.cacheLimit.load(std::memory_order_relaxed);
  block->next = heap.returned.load(std::memory_order_relaxed);
  while (keep && block->next != &heap.live)
    if (heap.returned.compare_exchange_weak(block->next, block, std::memory_order_release,
                                            std::memory_order_relaxed))
      return;
  heap.deallocate(block);
  heap.settle(-1);
}

void Heap::beginRun() {
  runBytes = 0;
  if (!returned.load(std::memory_order_relaxed))
    return;
  returnedBytes.store(0, std::memory_order_relaxed);
  shelveReturned(returned.exchange(nullptr, std::memory_order_acquire));
  trim(cacheLimit.load(std::memory_order_relaxed));
}

void Heap::endRun() {
  while (live.next != &live)
    free(live.next + 1);
}

void Heap::release() {
  beginRun();
  trim(0);
  peakBytes = 0;
  cacheLimit.store(leastCacheLimit, std::memory_order_relaxed);
}

void Heap::unlink(Block *block) {
  block->previous->next = block->next;
  block->next->previous = block->previous;
}

void Heap::shelve(Block *block) {
  markUsed(block, sizeof(Block), bytesOf(block->sizeClass));
  Shelf &shelf = shelves[block->sizeClass];
  block->next = shelf.blocks;
  shelf.blocks = block;
  cachedBytes += bytesOf(block->sizeClass);
}

void Heap::shelveReturned(Block *blocks) {
  while (Block *block = blocks) {
    blocks = block->next;
    shelve(block);
    --lent;
  }
}

/// Frees the sizes that were asked for longest ago, which keeps memory flat as shapes drift.
void Heap::trim(size_t limit) {
  while (cachedBytes > limit) {
    Shelf &oldest = *std::ranges::min_element(
        shelves, {}, [](const Shelf &shelf) { return shelf.blocks ? shelf.lastUse : UINT64_MAX; });
    while (oldest.blocks && cachedBytes > limit) {
      Block *block = oldest.blocks;
      oldest.blocks = block->next;
      cachedBytes -= bytesOf(block->sizeClass);
      deallocate(block);
    }
  }
}

void Heap::deallocate(Block *block) {
  size_t size = bytesOf(block->sizeClass);
  markUsed(block, size, size);
  allocator.deallocate(allocator.self, block, size);
}

} // namespace nicolo::rt
