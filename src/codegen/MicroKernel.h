// The register tile that every contraction is built on: a sum of small products.
#pragma once

#include "codegen/Elements.h"

namespace nicolo {

/// `total` things in `parts` parts whose sizes differ by one at most.
struct EvenSplit {
  EvenSplit(const Dim &total, const Dim &most)
      : parts(ceilDiv(total, most)), least(floorDiv(total, parts)), larger(mod(total, parts)) {}
  Dim start(const Dim &part) const { return part * least + min(part, larger); }
  Dim size(const Dim &part) const { return least + less(part, larger); }

  Dim parts, least, larger;
};

/// The tile's shape apart from its rows.
struct TileShape {
  /// For the packed right operand `panels`, whose last axis is the tile's width.
  TileShape(mlir::Value panels, const Target &target, bool isPaired = false);

  /// f32, a narrower float that is widened as it is loaded, f64, or i32 for words of integers.
  ElementType rightType;
  ElementType type;  ///< of the sums, and of one step of the left operand
  int64_t stepBytes; ///< of that type
  int64_t width, vectors;
  int64_t mostRows;
  int64_t rightRowBytes;
  bool isPaired;             ///< see core/Pairing.h
  bool hasUnitStride = true; ///< whether the left operand is contiguous along the sum

  bool prefetches = true; ///< false where the right operand stays in the cache

  int64_t sumsRowBytes() const { return width * stepBytes; }
};

/// sums[r][c] (+)= the sum over segments s and steps k of left[row r + s.start + k * stride] times
/// the next row of `right`.
struct TileOperands {
  mlir::Value rows;     ///< a pointer into the left operand for each row
  mlir::Value segments; ///< pairs of i64: a start in bytes, and a number of steps
  Dim segmentCount;
  Dim steps; ///< over all those segments
  Dim strideBytes;
  mlir::Value right; ///< packed rows of the tile's width
  mlir::Value sums;
  Dim sumsRowBytes;    ///< 0 if every tile starts at `sums`, with rows of the tile's width
  Dim accumulates = 0; ///< whether to add to what `sums` holds
  /// Whether to prefetch the rows that follow, and not the right operand, which is in the cache.
  bool prefetchesLeft = false;
  /// For paired sums: whether the rows from a first one on, of a height, are all fit for them.
  llvm::function_ref<mlir::Value(const Dim &, const Dim &)> canPair{};
  KernelEmitter::Share share{}; ///< the tiles to multiply
  /// For a right operand that is narrower than the sums, room for its steps in their type.
  mlir::Value widened{};
  /// If set, gives an i1 that says whether to multiply the tile with this index.
  llvm::function_ref<mlir::Value(const Dim &)> isNeeded{};
};

/// Multiplies `rows` rows in tiles of nearly equal height, and calls `finish` after each with its
/// first row, its height and its sums. Meanwhile the tiles prefetch as many bytes after `right` as
/// they read of it, since packed weights lie in the order of their use.
void multiplyTiles(KernelEmitter &e, const TileShape &shape, const Dim &rows,
                   const TileOperands &operands,
                   llvm::function_ref<void(const Dim &, const Dim &, mlir::Value)> finish = {});

} // namespace nicolo
