// Products of 8-bit tensors. Only the sum over the raw values is a tuned op: zero points and scales
// are ordinary ops round it, which fold when compiling or fuse into its neighbours.
#pragma once

#include "codegen/Target.h"
#include "core/Tensor.h"

namespace nicolo {

class Constants;

/// Combines [batch..., rows..., k...] with [batch..., k..., n], given the rank of the batch.
using Combine = llvm::function_ref<Tensor(const Tensor &, const Tensor &, int64_t)>;

/// A matmul or a convolution.
struct Contraction {
  Tensor left, right;
  int64_t batchRank = 0; ///< of `right`
  /// Only for a convolution, the number of runs in the last axis of `left`.
  std::optional<int64_t> groups;
  /// Does the same op on two other operands by `Combine`. The scalar is what pads the first.
  llvm::function_ref<Tensor(const Tensor &, const Tensor &, const Tensor &, Combine)> apply;
};

/// The contraction in exact integer arithmetic, or null unless both operands come from 8 bits.
Tensor multiplyIntegers(const Contraction &c, Constants &constants, const Target &target);

} // namespace nicolo
