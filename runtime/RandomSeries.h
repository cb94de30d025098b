// The position of a context in the series of keys that seeded random operators draw.
#pragma once

#include <cstdint>

namespace nicolo::rt {

class RandomSeries {
public:
  /// `sharedCounter` is the `random_counter` of nicolo_context_options.
  explicit RandomSeries(uint64_t *sharedCounter);
  RandomSeries(const RandomSeries &) = delete;
  RandomSeries &operator=(const RandomSeries &) = delete;
  ~RandomSeries();

  uint64_t takeNextIndex() { return __atomic_add_fetch(counter, 1, __ATOMIC_RELAXED); }

private:
  uint64_t ownCounter = 0;
  uint64_t *counter;
};

} // namespace nicolo::rt
