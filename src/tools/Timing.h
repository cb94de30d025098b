// A clock, and statistics of repeated runs. All times are in seconds.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <vector>

namespace nicolo {

inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

template <typename Action> double timed(Action action) {
  double start = now();
  action();
  return now() - start;
}

/// What `sample` gives when it is called at least `least` times, and until `seconds` have passed.
template <typename Sample>
std::vector<double> repeatFor(double seconds, size_t least, Sample sample) {
  std::vector<double> samples;
  for (double end = now() + seconds; samples.size() < least || now() < end;)
    samples.push_back(sample());
  return samples;
}

/// The least sample that `percent` of them do not exceed.
inline double percentile(std::vector<double> &samples, double percent) {
  auto rank = static_cast<ptrdiff_t>(std::ceil(percent / 100 * double(samples.size())));
  auto nth = samples.begin() + std::max<ptrdiff_t>(rank - 1, 0);
  std::ranges::nth_element(samples, nth);
  return *nth;
}

} // namespace nicolo
