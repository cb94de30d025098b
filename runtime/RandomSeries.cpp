// Gives the contexts that exist at once disjoint ranges of the series.
#include "RandomSeries.h"

#include <atomic>

namespace nicolo::rt {
namespace {

/// Of the contexts that have no shared counter. `created` restarts whenever none is alive.
struct alignas(8) ContextCounts {
  uint32_t alive = 0;
  uint32_t created = 0;
};

constinit std::atomic<ContextCounts> contextCounts;

/// Multiples of 2^64 / phi are evenly spread modulo 2^64, for any number of contexts.
constexpr uint64_t rangeStride = 0x9E3779B97F4A7C15;

} // namespace

RandomSeries::RandomSeries(uint64_t *sharedCounter)
    : counter(sharedCounter ? sharedCounter : &ownCounter) {
  if (sharedCounter)
    return;
  ContextCounts old = contextCounts.load();
  while (!contextCounts.compare_exchange_weak(old, {old.alive + 1, old.created + 1})) {
  }
  ownCounter = old.created * rangeStride;
}

RandomSeries::~RandomSeries() {
  if (counter != &ownCounter)
    return;
  ContextCounts old = contextCounts.load();
  while (!contextCounts.compare_exchange_weak(old,
                                              {old.alive - 1, old.alive == 1 ? 0 : old.created})) {
  }
}

} // namespace nicolo::rt
