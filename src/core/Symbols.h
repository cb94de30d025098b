// Defines symbols for values that are unknown, or whose expressions are too long, when compiling.
#pragma once

#include "core/Graph.h"

namespace nicolo {

/// An optional attribute of core.concat: the offset of each input along the axis. It replaces the
/// prefix sums of the extents, whose total size is quadratic in the number of dynamic inputs.
constexpr llvm::StringLiteral concatOffsetsAttribute = "offsets";

/// Returns a symbol for each element of `integers`, and reuses those of an equal value nearby.
Dims defineSymbols(Graph &graph, mlir::Value integers, AtomKind kind);

/// Returns a symbol that equals `extent`, or `extent` itself if it is a constant or a size symbol.
Dim defineExtentSymbol(Graph &graph, const Dim &extent);

/// Replaces `extent` with a symbol if it has more than `maxAtomCount` atoms.
Dim limitComplexity(Graph &graph, const Dim &extent, int64_t maxAtomCount);

/// Whether the sum of `extents` has more atoms than a dimension may have.
bool hasLongSum(llvm::ArrayRef<Dim> extents);

/// Returns the n + 1 prefix sums of n extents. Their total size is linear in n.
Dims computePrefixSums(Graph &graph, llvm::ArrayRef<Dim> extents);

/// Expands `inputs` to their common shape if many of their extents may broadcast at run time.
/// A pairwise broadcast would otherwise build ever longer extents and index expressions.
Tensors expandToCommonShape(llvm::ArrayRef<Tensor> inputs);

} // namespace nicolo
