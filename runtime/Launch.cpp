// Runs a kernel's tasks, inline or on the pool.
#include "Context.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

namespace nicolo::rt {
namespace {

/// A thread's share must outweigh the few cache misses that hand it over.
constexpr int64_t nanosecondsPerThread = 1500;

#if defined(__x86_64__)
uint64_t floatingPointMode() {
  constexpr uint64_t stickyFlags = 0x3F;
  return __builtin_ia32_stmxcsr() & ~stickyFlags;
}
void setFloatingPointMode(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#else
uint64_t floatingPointMode() { return __builtin_arm_rsr64("fpcr"); }
void setFloatingPointMode(uint64_t mode) { __builtin_arm_wsr64("fpcr", mode); }
#endif

/// Precedes each thread's scratch, and is touched by that thread alone.
struct alignas(cacheLine) ScratchHeader {
  uint64_t launch = 0; // the last that used it

  void *enter(uint64_t current, int64_t threads) {
    void *scratch = this + 1;
    const int64_t words[] = {0, threads};
    if (std::exchange(launch, current) != current)
      std::memcpy(scratch, words, sizeof words);
    return scratch;
  }
};

void *scratchFor(char *memory, uint64_t launch, int64_t threads) {
  return memory ? reinterpret_cast<ScratchHeader *>(memory)->enter(launch, threads) : nullptr;
}

struct alignas(cacheLine) Launch {
  Context &context;
  Kernel kernel;
  const int64_t *args;
  char *scratch;
  size_t scratchStride;
  uint64_t number;
  int64_t threads;
  uint64_t mode;
  // Set if tasks were skipped, since the caller may clear its flag again before the launch ends.
  std::atomic<bool> cancelled = false;
};

void runTasks(void *argument, int64_t begin, int64_t end, int32_t worker) {
  Launch &launch = *static_cast<Launch *>(argument);
  __builtin_prefetch(launch.args);
  if (launch.context.cancelled()) {
    launch.cancelled.store(true, std::memory_order_relaxed);
    return;
  }
  uint64_t ownMode = floatingPointMode();
  if (ownMode != launch.mode)
    setFloatingPointMode(launch.mode);
  launch.kernel(
      launch.args, begin, end,
      scratchFor(launch.scratch + worker * launch.scratchStride, launch.number, launch.threads));
  if (ownMode != launch.mode)
    setFloatingPointMode(ownMode);
}

/// Each thread keeps its scratch at one address from launch to launch, and so in its own cache.
void reserveScratch(Context &context, int64_t bytes) {
  if (bytes < 0 || bytes > maxBytes / context.options.threads)
    context.failAllocation(bytes);
  size_t stride = sizeof(ScratchHeader) + alignUp(bytes);
  if (size_t total = stride * context.options.threads; total > context.scratchInRun) {
    context.checkLimit(total - context.scratchInRun);
    context.scratchInRun = total;
  }
  if (stride <= context.scratchStride)
    return;
  context.scratchArena.reset();
  context.scratch =
      static_cast<char *>(context.scratchArena.push(stride * context.options.threads));
  context.scratchStride = context.scratch ? stride : 0;
  if (!context.scratch)
    context.failAllocation(bytes * context.options.threads);
  for (int32_t thread = 0; thread < context.options.threads; ++thread)
    new (context.scratch + thread * stride) ScratchHeader;
}

} // namespace

void nicolo_rt_launch(Context *context, Kernel kernel, const int64_t *args, int64_t tasks,
                      int64_t nanoseconds, int64_t scratchBytes) {
  if (tasks <= 0)
    return;
  if (scratchBytes != 0) {
    reserveScratch(*context, scratchBytes);
    for (int32_t thread = 0; thread < context->options.threads; ++thread)
      markUsed(context->scratch + thread * context->scratchStride,
               sizeof(ScratchHeader) + std::max<size_t>(scratchBytes, 2 * sizeof(int64_t)),
               context->scratchStride);
  }
  uint64_t number = ++context->launches;

  int64_t threads =
      std::min({int64_t{context->options.threads}, tasks, nanoseconds / nanosecondsPerThread});
  if (threads <= 1) {
    kernel(args, 0, tasks, scratchFor(context->scratch, number, 1));
  } else {
    Launch launch{
        *context,           kernel, args, context->scratch, context->scratchStride, number, threads,
        floatingPointMode()};
    const nicolo_pool &pool = context->options.pool;
    pool.parallel_for(pool.self, static_cast<int32_t>(threads), tasks, runTasks, &launch);
    if (launch.cancelled.load(std::memory_order_relaxed))
      context->failCancelled();
  }
  if (context->reported.load(std::memory_order_relaxed))
    context->unwind();
  if (context->cancelled())
    context->failCancelled();
}

} // namespace nicolo::rt
