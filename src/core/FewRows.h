// Products of so few rows that packing a right operand that is no weight would cost more than using
// it, as in attention for one token.
//
// Such a group yields, after its result, each product's right operand as [batch..., k, n] before it
// is packed. The number of rows decides at run time which form it reads.
#pragma once

#include "core/Ops.h"

namespace nicolo {

/// Marks a group that only packs an operand for such a group, which comes right after it.
constexpr llvm::StringLiteral packsAttribute = "packs";

/// `last` is the group's last product.
Dim hasFewRows(core::ProductOp last);
/// Whether a group reads its products' right operands in place.
Dim readsInPlace(core::GroupOp group);
/// Whether anything reads the group's result.
Dim isNeeded(core::GroupOp group);

} // namespace nicolo
