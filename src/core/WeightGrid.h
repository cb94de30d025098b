// Finds the weights whose plain f32 sums may be exact, which a faster algorithm would not keep so.
#pragma once

#include "llvm/ADT/ArrayRef.h"

namespace nicolo {

/// Whether a column of the packed [panels, stepCount, width] that is not all zero holds only
/// integers, or only small multiples of one power of two.
bool hasCoarseColumn(llvm::ArrayRef<float> packed, int64_t stepCount, int64_t width);

} // namespace nicolo
