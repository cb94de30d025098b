// Sliding windows over the spatial axes of a tensor: the geometry of convolutions and pools.
#pragma once

#include "core/Tensor.h"

namespace nicolo {

/// Each list has one entry for each spatial axis.
struct Window {
  Dims size;
  Axes strides, dilations;
  Dims before;  ///< the padding in front
  Dims output;  ///< the number of windows
  Dims after{}; ///< the padding behind, which only matters where it is counted

  size_t rank() const { return size.size(); }
  /// The position in the unpadded input of element `tap` of the window at `at`.
  Dims source(llvm::ArrayRef<Dim> at, llvm::ArrayRef<Dim> tap) const {
    Dims position;
    for (size_t axis = 0; axis < rank(); ++axis)
      position.push_back(at[axis] * strides[axis] + tap[axis] * dilations[axis] - before[axis]);
    return position;
  }
};

/// Joins lists of dimensions or positions, and single ones.
template <typename... Parts> Dims join(const Parts &...parts) {
  Dims joined;
  (llvm::append_range(joined, llvm::ArrayRef<Dim>(parts)), ...);
  return joined;
}

/// The plain convolution of the channels-last [n, space..., c] with [window..., c / groups, m].
Tensor convolve(const Tensor &x, const Tensor &filter, const Window &window, int64_t groups);

/// The plain product of [..., m, k] and [..., k, n], whose leading axes broadcast.
Tensor contract(const Tensor &a, const Tensor &b);

} // namespace nicolo
