// Decides when a context holds much more memory than its recent runs have needed.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace nicolo::python {

/// Contexts are checked after a fixed number of runs, and also by a timer.
enum class TrimTrigger : uint8_t { RunCount, Timer };

class MemoryUse {
public:
  /// A context may keep this much in any case.
  static constexpr size_t allowanceBytes = size_t{4} << 20;

  /// For so many intervals of the timer, the context that the next run would take keeps what its
  /// last run needed. A server with few requests would otherwise fault that memory in for each.
  static constexpr int maxIdleIntervals = 60;

  void recordRun(size_t bytes) {
    lastRunBytes = bytes;
    idleIntervals = 0;
    retainedBytes = std::max(retainedBytes, bytes);
    for (size_t &peak : recentPeaks)
      peak = std::max(peak, bytes);
  }

  bool exceedsAllowance() const { return retainedBytes > allowanceBytes; }

  /// Whether the caller must trim the context, given the runs since the last call with `trigger`.
  bool endInterval(TrimTrigger trigger, bool isNextToRun) {
    size_t recentPeak = std::exchange(recentPeaks[std::to_underlying(trigger)], 0);
    if (trigger == TrimTrigger::Timer && isNextToRun && ++idleIntervals <= maxIdleIntervals)
      recentPeak = std::max(recentPeak, lastRunBytes);
    bool isOversized = retainedBytes > 2 * recentPeak + allowanceBytes;
    if (isOversized)
      retainedBytes = 0;
    return isOversized;
  }

private:
  size_t retainedBytes = 0; // the peak since the last trim
  size_t lastRunBytes = 0;
  int idleIntervals = 0;
  std::array<size_t, 2> recentPeaks{};
};

} // namespace nicolo::python
