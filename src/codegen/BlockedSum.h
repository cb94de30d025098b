// Long f32 sums that do not drift: blocks of terms are summed in f32, and the blocks in f64.
#pragma once

#include "codegen/Emitter.h"

namespace nicolo {

/// The rounding errors of this many additions are at most 3e-5 of the sum of the magnitudes.
constexpr int64_t maxF32Additions = 512;

/// Like Emitter::loops, for a `step` that adds to f32 sums which start at `zeros`.
Values sumInBlocks(Emitter &e, llvm::ArrayRef<Dim> index, int64_t laneCount, mlir::ValueRange zeros,
                   Emitter::Body step);

} // namespace nicolo
