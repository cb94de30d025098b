// The packed layout of weights. Packing is made of views, so it folds when the operand is a
// weight, and fuses with its producer when it is not.
#pragma once

#include "codegen/Target.h"
#include "core/Tensor.h"

namespace nicolo {

class Constants;

/// Whether paired sums save more than it costs to prepare each row for them.
bool pairingPays(double rows, double steps, double columns, const Target &target);

/// [batch..., k..., n] as [batch..., panels, k..., panel width], padded with zeros.
/// With `mayPair`, the panels are two vectors wide, which leaves registers for paired sums.
Tensor packPanels(const Tensor &x, int64_t batchRank, const Target &target, bool mayPair = false);

/// [batch..., rows..., k...] times [batch..., k..., n].
Tensor packedProduct(const Tensor &lhs, const Tensor &rhs, int64_t batchRank, const Target &target,
                     bool hasWeights);

/// Picks the algorithm for a convolution.
Tensor packConv(Graph &graph, core::ConvOp op, Constants &constants, const Target &target);

} // namespace nicolo
