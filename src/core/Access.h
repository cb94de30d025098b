// How a kernel's loops reach the elements of the values within it. Fusion decides by this what to
// store, and the code generator how to arrange the loops.
#pragma once

#include "core/Ops.h"

namespace nicolo {

/// A plausible value for a dimension, to compare costs by.
double nominal(const Dim &dim);
double nominal(llvm::ArrayRef<Dim> shape);

/// The extent of a variable made by Dim::loop.
inline const Dim &extentOf(const Dim &variable) { return variable.atom()->operands[0]; }

struct Access {
  Dims index;
  /// The enclosing loops' variables, outermost first.
  Dims loops;
  /// How many of them enclose a range test, out of which the access may not be hoisted.
  size_t pinned = 0;
  bool guarded = false;

  /// How many loops the access has to be inside.
  size_t depth() const;
  /// How often it is evaluated, once hoisted.
  double count() const;
};

/// Marks an op whose result is computed a row at a time into scratch memory, because the kernel
/// reads each row more than once. The value is the number of leading axes that select the row.
constexpr llvm::StringLiteral rowAttribute = "row";
std::optional<int64_t> rowRank(mlir::Operation *op);

/// Marks an op whose result fusion must store, because it exists for its layout or its threads.
constexpr llvm::StringLiteral storedAttribute = "stored";

class AccessTracer {
public:
  using Read = llvm::function_ref<void(mlir::Value, const Access &)>;
  using Use = llvm::function_ref<void(const Dim &)>;

  /// A variable of which only a range is known.
  Dim newVariable(Range range) { return Dim::ofAtom(AtomKind::Loop, variables++, {}, range); }
  /// A variable for each axis, or 0 where the extent is 1.
  Dims newIndex(llvm::ArrayRef<Dim> shape);
  /// `outer`, hoisted, with a loop over each of `axes`, whose extents `shape` gives.
  Access sweep(const Access &outer, llvm::ArrayRef<int64_t> axes, llvm::ArrayRef<Dim> shape);
  /// The access by which a kernel computes every element of `root`.
  Access start(mlir::Operation *root);

  /// Reports each access to an input of `op` that follows from one to its result, and each other
  /// expression that the op evaluates.
  void trace(mlir::Operation *op, const Access &access, Read read, Use use);

  /// A stand-in for the scalar `position` in a body, which depends on the same variables.
  Dim position(mlir::Value position, llvm::ArrayRef<Dim> index);

private:
  void traceBody(mlir::Block &body, const Access &access, Read read, Use use);
  int64_t variables = 0;
};

/// The shape that the kernel for `root` iterates over.
llvm::ArrayRef<Dim> domainOf(mlir::Operation *root);
/// The operand whose memory `op` updates in place, if it does.
mlir::Value destinationOf(mlir::Operation *op);

/// An element of a value, traced through views to memory.
struct Source {
  mlir::Value value;
  Dim offset;
};
/// Follows views, and computes that are one plain load, as far as they go.
Source traceViews(mlir::Value value, llvm::ArrayRef<Dim> index);

/// The number of trailing axes of a product's left operand that are summed over.
int64_t summedRank(core::ProductOp op);

/// The ops that have a kernel of their own, which can go on into an epilogue.
inline bool isTuned(mlir::Operation *op) {
  return llvm::isa_and_nonnull<core::ProductOp, core::DepthwiseOp, core::WinogradOp>(op);
}

/// Ops that can compute any one element where it is needed.
bool canInline(mlir::Operation *op);

/// The row of `source` that the row `leading` of `value` is computed from, if that is just one.
std::optional<Dims> sourceRow(mlir::Value value, llvm::ArrayRef<Dim> leading, mlir::Value source,
                              AccessTracer &tracer);

} // namespace nicolo
