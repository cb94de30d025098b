// Multiplies a few rows by a matrix where it lies, when packing it would cost more than using it.
// See core/FewRows.h.
#pragma once

#include "codegen/Elements.h"

namespace nicolo {

/// Rows of f32 in scratch memory.
struct Rows {
  Rows(KernelEmitter &e, int64_t count, const Dim &columns)
      : e(e), pitch(ceilDiv(columns, 32) * 128 + 64), start(e.scratch(count * pitch)) {}
  mlir::Value operator[](const Dim &row) const { return e.advance(start, row * pitch); }
  /// Computes the row `leading` of `tensor` into one of these.
  void fill(const Dim &row, mlir::Value tensor, llvm::ArrayRef<Dim> leading) const;

  KernelEmitter &e;
  Dim pitch; ///< an odd number of cache lines keeps the rows out of one another's cache sets
  mlir::Value start;
};

/// The columns [first, end) of one matrix of [batch..., k, n].
class Matrix {
public:
  /// `leading` starts with the batch's index.
  Matrix(KernelEmitter &e, mlir::Value tensor, llvm::ArrayRef<Dim> leading);

  bool dependsOn(const Dim &variable) const;
  void multiply(const Rows &left, int64_t count, const Rows &sums);
  /// Takes one row of those sums through the epilogue of `op`.
  void finish(core::ProductOp op, mlir::Value sums, llvm::ArrayRef<Dim> leading);

  Dim first = 0, end; ///< `first` is a multiple of `alignment`
  static constexpr int64_t alignment = 512;

private:
  bool hasAdjacentColumns() const;
  int64_t lanesFor(const Dim &variable, int64_t mostVectors) const;
  mlir::Value element();
  Values zeros(int64_t count, int64_t width);
  void addRows(const Rows &left, int64_t count, const Rows &sums);
  Values partialDots(const Rows &left, int64_t count);
  mlir::Value pick(mlir::Value a, mlir::Value b, int64_t from, int64_t step);
  mlir::Value addLanes(mlir::Value vectors, int64_t from, int64_t count);
  void dotColumns(const Rows &left, int64_t count, const Rows &sums);

  KernelEmitter &e;
  mlir::Value tensor;
  int64_t lanes;
  Dim k, n;
  Dims index;
};

/// Emits whichever of the two forms the group's rows may call for. Each returns its number of
/// tasks.
void emitByRows(KernelEmitter &e, llvm::function_ref<Dim()> inPlace,
                llvm::function_ref<Dim()> onPanels);

/// Emits the tasks of a group with this one product, and returns their number.
Dim emitUnpackedProduct(KernelEmitter &e, core::ProductOp op);

} // namespace nicolo
