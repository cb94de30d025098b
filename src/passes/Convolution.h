// A convolution, as the passes that pick its algorithm see it.
#pragma once

#include "codegen/Target.h"
#include "core/Windows.h"

namespace nicolo {

struct Convolution {
  Tensor x, filter;
  Window window;
  int64_t groups;

  Dim inputs() const { return filter.dim(-2); } ///< the channels of one group
  Dim outputs() const { return filter.dim(-1); }
  Dims shape() const { return join(x.dim(0), window.output, outputs()); }

  /// A 1-D convolution as a 2-D one on a single row.
  Convolution planar() const {
    if (window.rank() == 2)
      return *this;
    return {unsqueeze(x, 1),
            unsqueeze(filter, 0),
            {join(Dim(1), window.size),
             {1, window.strides[0]},
             {1, window.dilations[0]},
             join(Dim(0), window.before),
             join(Dim(1), window.output)},
            groups};
  }
};

/// The convolution by Winograd's algorithm, or null if a direct one costs less.
Tensor tryWinograd(const Convolution &given, const Target &target);

} // namespace nicolo
