// Reads the attributes that convolutions and pools share.
#pragma once

#include "ops/Builder.h"

namespace nicolo {

struct WindowAttributes {
  std::optional<llvm::ArrayRef<int64_t>> strides, dilations, pads;
  llvm::StringRef autoPad = "NOTSET";
  bool ceilMode = false;
  /// Whether an input that is shorter than the window by less than a stride has one window.
  bool allowsPartialWindow = false;

  template <typename Op> static WindowAttributes of(Op op) {
    return {op.getStrides(), op.getDilations(), op.getPads(), op.getAutoPad()};
  }

  bool isSame() const { return autoPad == "SAME_UPPER" || autoPad == "SAME_LOWER"; }
  /// A window with the checked attributes as they are given, and no output size yet.
  Window windowOf(llvm::ArrayRef<Dim> size) const;
};

/// The list, which must have `count` entries of at least `least`, or else `count` times `least`.
Axes perAxis(llvm::StringRef name, std::optional<llvm::ArrayRef<int64_t>> list, size_t count,
             int64_t least);

/// The distance from a window's first element to just past its last.
inline Dim spanOf(const Window &window, size_t axis) {
  return (window.size[axis] - 1) * window.dilations[axis] + 1;
}

/// Checks the attribute kernel_shape, if there is one, against the filter.
void requireKernelShape(const Tensor &filter, std::optional<llvm::ArrayRef<int64_t>> size);

/// The windows of `size` over the axes of `x` from the third on.
Window slide(const Tensor &x, llvm::ArrayRef<Dim> size, const WindowAttributes &attributes);
/// The same for the windows of a filter [m, c / groups, window...], which is checked against `x`.
Window slideFilter(const Tensor &x, const Tensor &filter, int64_t groups,
                   std::optional<llvm::ArrayRef<int64_t>> size, const WindowAttributes &attributes);

} // namespace nicolo
