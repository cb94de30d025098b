// Measures how fast this machine can multiply and add, and read memory.
#pragma once

#include <cstdint>
#include <map>

namespace nicolo {

/// Each measurement takes some tens of milliseconds.
class Peaks {
public:
  explicit Peaks(int32_t threads) : threads(threads) {}

  /// In f32, with the widest vectors. A multiply-add counts as two.
  double operationsPerSecond() const;
  /// When the same `bytes` are read again and again, so from the nearest cache that holds them.
  double bytesPerSecond(double bytes);

private:
  int32_t threads;
  std::map<size_t, double> bandwidths;
};

} // namespace nicolo
