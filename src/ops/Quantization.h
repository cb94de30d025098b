// Between real numbers and quantised ones. Scales and zero points broadcast to the values, and a
// zero point may be left out.
#pragma once

#include "ops/Builder.h"

namespace nicolo {

/// Rounds a value that is already divided by its scale, adds the zero point, and saturates.
Tensor quantizeSteps(const Tensor &steps, const Tensor &zeroPoint, ElementType type);

/// The difference, as i32 for integers and else as f32.
Tensor centred(const Tensor &x, const Tensor &zeroPoint);

/// The real values, as f32.
Tensor dequantize(const Tensor &x, const Tensor &scale, const Tensor &zeroPoint);

/// A scale or zero point as a scalar. Like the next, it passes on one that is left out.
Tensor perTensor(const Tensor &parameter);

/// A scalar, or a vector along `axis`, shaped to broadcast to `x`.
Tensor perSlice(const Tensor &parameter, const Tensor &x, int64_t axis);

} // namespace nicolo
