// Arranges the loops of a kernel without a tuned op: which are split or merged, which one takes
// the vector lanes, and which are shared among threads.
#pragma once

#include "codegen/Elements.h"

namespace nicolo {

struct LoopNest {
  struct Loop {
    Dim variable, extent;
    /// The variables of outer loops that this one took over. They stay 0, and `variable` runs on
    /// past its own extent, which gives the same offsets.
    Dims merged;
  };

  /// A kernel that only moves short runs of elements takes each run as one wider element.
  struct Runs {
    mlir::Value source;
    Dim offset;
  };

  Dims index;  ///< of the element that the innermost loop computes
  Dim written; ///< its offset in the result
  ElementType type = ElementType::Undefined;
  std::optional<Runs> runs;
  /// The stretch of the last loop in which reads are contiguous, as between the margins of a pad.
  /// The loop's variable is `first + variable` there, and the rest of it runs without vectors.
  struct Interior {
    Dim first, variable;
  };
  std::optional<Interior> interior;
  llvm::SmallVector<Loop> loops;
  size_t parallel = 0; ///< how many outer loops make up the tasks
  std::optional<size_t> vectorised;
  int64_t lanes = 1;
  bool isCheap = false; ///< whether an element's code is short enough to repeat many times
  /// Whether the result is contiguous along the last loop and not the vectorised one, so that
  /// square tiles of it are transposed in registers.
  bool transposes = false;
  /// Whether the last two loops trade places within strips of rows, so that the range tests of a
  /// vector serve all of a strip.
  bool runsDownStrips = false;
  /// Whether a scan takes whole rows in turn.
  bool scansRows = false;
  Dim operations; ///< over the whole kernel

  mlir::Value element(KernelEmitter &e) const {
    return runs ? e.load(e.memoryOf(runs->source), type, runs->offset)
                : e.element(e.storedValue(), index);
  }
};

LoopNest planLoops(KernelEmitter &e);

/// The last loop of a nest that transposes, within the lanes of the vectorised one.
void emitTiles(KernelEmitter &e, const LoopNest &nest);

/// Whether the few elements of the last loop, of extent `inner`, fill the gaps between the lanes.
bool interleaves(const Dim &offset, const LoopNest::Loop &vectorised, const Dim &inner);

} // namespace nicolo
