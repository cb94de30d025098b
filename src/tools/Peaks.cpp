// Two small loops, in the widest vectors that this machine has.
#include "tools/Peaks.h"

#include "tools/Timing.h"

#include "runtime/Allocator.h"
#include "runtime/Pool.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <bit>
#include <cstring>

namespace nicolo {
namespace {

/// Independent sums: enough to hide the latency of a multiply-add, and few enough for 16 registers.
constexpr int chains = 12;

template <int Bytes> struct Loops {
  using Vector [[gnu::vector_size(Bytes)]] = float;

  /// Returns the operations that it did.
  [[gnu::always_inline]] static double multiplyAdd(int steps) {
    volatile Vector opaque{};
    const Vector factor = opaque;
    Vector sums[chains];
    for (Vector &sum : sums)
      sum = opaque;
    for (int step = 0; step < steps; ++step)
#pragma GCC unroll 12
      for (Vector &sum : sums)
        sum = (sum * factor) + factor;
    for (Vector &sum : sums)
      opaque = sum;
    return 2.0 * Bytes / sizeof(float) * chains * steps;
  }

  [[gnu::always_inline]] static void read(const char *memory, size_t bytes) {
    const auto *vectors = reinterpret_cast<const volatile Vector *>(memory);
#pragma GCC unroll 8
    for (size_t i = 0; i < bytes / Bytes; ++i) [[maybe_unused]]
      Vector loaded = vectors[i];
  }
};

#define NICOLO_LOOPS(bytes, ...)                                                                   \
  __VA_ARGS__ double multiplyAdd(int steps) { return Loops<bytes>::multiplyAdd(steps); }           \
  __VA_ARGS__ void readAll(const char *memory, size_t size) { Loops<bytes>::read(memory, size); }
#ifdef __x86_64__
NICOLO_LOOPS(64, [[gnu::target("avx512f")]])
NICOLO_LOOPS(32, [[gnu::target("fma")]])
NICOLO_LOOPS(16, [[gnu::target("default")]])
#else
NICOLO_LOOPS(16)
#endif

/// The best time in which each thread does one task.
double bestTime(int32_t threads, double seconds, llvm::function_ref<void(int64_t)> task) {
  nicolo_pool pool = rt::sharedPool();
  auto work = [](void *argument, int64_t begin, int64_t end, int32_t) {
    for (; begin < end; ++begin)
      (*static_cast<decltype(task) *>(argument))(begin);
  };
  return std::ranges::min(repeatFor(seconds, 4, [&] {
    return timed([&] { pool.parallel_for(pool.self, threads, threads, work, &task); });
  }));
}

} // namespace

double Peaks::operationsPerSecond() const {
  constexpr int steps = 400'000;
  return multiplyAdd(steps) * threads /
         bestTime(threads, 0.05, [](int64_t) { multiplyAdd(steps); });
}

double Peaks::bytesPerSecond(double bytes) {
  // Tensors seldom stay in the first level of cache, and no cache holds the largest size.
  constexpr double least = 128 << 10, most = 256 << 20;
  size_t share = std::bit_floor(size_t(std::max(std::min(bytes, most) / threads * 1.4, least)));
  double &bandwidth = bandwidths[share];
  if (bandwidth == 0) {
    nicolo_allocator allocator = rt::systemAllocator();
    size_t size = share * threads, rounds = std::max<size_t>((32 << 20) / share, 1);
    auto *memory = static_cast<char *>(allocator.allocate(allocator.self, size, rt::cacheLine));
    if (!memory)
      throw std::bad_alloc();
    std::memset(memory, 1, size);
    bandwidth = double(size * rounds) / bestTime(threads, 0.01, [&](int64_t task) {
                  for (size_t round = 0; round < rounds; ++round)
                    readAll(memory + (task * share), share);
                });
    allocator.deallocate(allocator.self, memory, size);
  }
  return bandwidth;
}

} // namespace nicolo
