// The lengths of the sequences in a padded batch.
#pragma once

#include "ops/Builder.h"

namespace nicolo {

/// `lengths` as i64[batch], after a check that each is from 0 to `most`.
inline Tensor checkedLengths(const Tensor &lengths, const Dim &batch, const Dim &most,
                             llvm::StringRef name) {
  Graph &graph = lengths.graph();
  graph.require(equal(lengths.size(), batch), name, " must have ", batch, " entries, not ",
                lengths);
  Tensor wide = cast(reshape(lengths, batch), ElementType::I64);
  Tensor strays = sum(cast((wide < 0) | (wide > most), ElementType::I64), 0);
  graph.require(equal(graph.dim(strays), 0), name, " must be from 0 to ", most);
  return wide;
}

} // namespace nicolo
