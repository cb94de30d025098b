// The quantised operands of products: 8-bit tensors behind a conversion, and weights in blocks.
#pragma once

#include "core/Tensor.h"

namespace nicolo {

/// (data - zero) * scale. The last two are scalars, or have the rank of `data` and extent 1 along
/// each axis on which they do not depend.
struct Quantized {
  Tensor data;  ///< u8 or i8
  Tensor zero;  ///< i32, within the range of the data's type
  Tensor scale; ///< f32, or null if the value is the i32 difference itself

  /// Looks through the ops that dequantising leaves, and any views among them.
  static std::optional<Quantized> match(const Tensor &x);
};

/// Casts integers that are known to lie within the range of `type`.
Tensor narrowExactly(const Tensor &x, ElementType type);
/// If `op` only casts the result of narrowExactly back, the value from before both. Else null.
mlir::Value undoneNarrowing(core::MapOp op);

/// Joins neighbours along `axis` into i32 words, the first in the low bits. They must fill them.
Tensor packWords(const Tensor &x, int64_t axis);

/// Says that the right operand of a core.matmul or core.product is quantised in blocks along the
/// sum. It then has rows of i32 words. A block is a row of f32 scales, one of f32 zero points
/// unless they are all half the range, and then unsigned codes, the first in the low bits.
struct BlockLayout {
  int64_t bits, size;
  bool hasZeros;

  /// A block is widened as a whole, into a part of the cache.
  static constexpr int64_t largestSize = 128;

  static std::optional<BlockLayout> of(mlir::Operation *op);
  void attachTo(mlir::Operation *op) const;

  int64_t perWord() const { return 32 / bits; }
  int64_t firstCodeRow() const { return hasZeros ? 2 : 1; }
  int64_t rows() const { return firstCodeRow() + size / perWord(); }
};

/// Whether the right operand holds several integers in each word.
inline bool hasWords(core::ProductOp op) { return elementOf(op.getRhs()) == ElementType::I32; }

} // namespace nicolo
