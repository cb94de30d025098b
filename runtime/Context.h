// The state of a context, and the way out of a run that fails.
#pragma once

#include "Abi.h"
#include "Arena.h"
#include "Buffers.h"
#include "Cpu.h"
#include "Heap.h"
#include "Message.h"
#include "RandomSeries.h"
#include "WeightFile.h"

#include <algorithm>
#include <atomic>
#include <csetjmp>
#include <cstring>

namespace nicolo::rt {

/// Copies the fields that both the caller and the runtime know. False if the caller knows fewer
/// bytes than the struct's `firstSize`.
template <typename Options>
bool readOptions(const Options *given, size_t firstSize, Options &options) {
  if (given)
    std::memcpy(&options, given, std::min<size_t>(given->size, sizeof options));
  return !given || given->size >= firstSize;
}

struct StringBlock;

struct Context {
  Context(const Model &model, const Variant &variant, const nicolo_context_options &options,
          Heap &heap)
      : model(model), variant(variant), options(options), heap(heap), arena(options.allocator),
        scratchArena(options.allocator) {}

  const Model &model;
  const Variant &variant;
  const nicolo_context_options options; // with every default filled in
  const int64_t vectorBytes = vectorBytesOf(variant.features);
  Heap &heap;
  Arena arena;
  Arena scratchArena;
  char *scratch = nullptr;
  size_t scratchStride = 0;
  RandomSeries randomSeries{options.random_counter};
  StringBlock *stringBlocks = nullptr; // of this run, the newest first
  size_t stringBytes = 0;              // in those blocks
  size_t peakBytes = 0;                // the maximum of `bytesInRun` in this run
  size_t scratchInRun = 0; // the most that a launch of this run has needed, for all threads
  uint64_t launches = 0;
  Buffers buffers;
  WeightFile weightFile;
  const char *weights = nullptr;
  Observer observer{};

  std::atomic<bool> running = false;
  // Workers read these two, so they keep off the lines that the caller writes between launches.
  alignas(cacheLine) const volatile int32_t *cancel = nullptr;
  std::atomic<bool> reported = false;
  nicolo_error error{};
  std::jmp_buf exit{};

  bool cancelled() const { return cancel && __atomic_load_n(cancel, __ATOMIC_RELAXED); }

  /// Ends the run with the error that was last described.
  [[noreturn]] void unwind() { _longjmp(exit, 1); }
  [[noreturn]] void failAllocation(int64_t bytes);
  [[noreturn]] void failCancelled();

  size_t bytesInRun() const { return arena.bytesPushed() + scratchInRun + heap.bytesInRun(); }
  /// Unwinds if the run may not take `bytes` more.
  void checkLimit(size_t bytes);

  /// Memory that lasts until it is freed to the heap, or the run ends.
  void *allocate(size_t bytes);
  /// Memory for strings and their characters, aligned to 8. It lasts while a tensor refers to it.
  char *allocateStringBlock(size_t bytes);
};

} // namespace nicolo::rt

struct nicolo_context : nicolo::rt::Context {
  using Context::Context;
};
