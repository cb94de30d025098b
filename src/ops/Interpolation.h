// The elements that linear and cubic interpolation read round a fractional position.
#pragma once

#include "core/Graph.h"

namespace nicolo {

/// The first axis of both counts the taps.
struct Taps {
  Tensor positions; ///< i64, which may lie outside the axis
  Tensor weights;
};

/// The filter is linear, or cubic with this coefficient. A `sharpness` below 1 widens it.
Taps tapsAround(const Tensor &at, std::optional<float> cubic, const Tensor &sharpness = {});

inline Tensor isWithin(const Tensor &positions, const Dim &extent) {
  return (positions >= 0) & (positions < extent);
}

} // namespace nicolo
