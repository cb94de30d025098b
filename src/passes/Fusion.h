// The steps of fusion: what is stored, and the groups that follow from that.
#pragma once

#include "core/Tensor.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/DenseSet.h"

namespace nicolo {

/// The value up to which the kernel of `product` can go on with each tile before it stores it.
/// Adds the ops on the way to `claimed`, and leaves alone those that are in it.
mlir::Value findEpilogueEnd(mlir::Operation *product, llvm::DenseSet<mlir::Operation *> &claimed);

/// The value in memory that a product reads its left operand from, through views.
mlir::Value leftSource(core::ProductOp product);

/// The product that `second` multiplies a row-by-row function of, as in attention, or null.
core::ProductOp findScores(core::ProductOp second);

/// Whether only a depthwise convolution reads `end`, where the epilogue of `product` ends, and can
/// compute each row of it when it needs it.
bool expandsForDepthwise(core::ProductOp product, mlir::Value end);

/// Marks a group that is to be computed when compiling.
constexpr llvm::StringLiteral constantAttribute = "constant";

/// Whether kernels take the op's value as an immediate.
bool isImmediate(mlir::Operation *op);

/// Replaces the op of each stored value with a group, which holds every op back to other stored
/// values.
void outlineGroups(mlir::ModuleOp module, const llvm::DenseSet<mlir::Value> &stored);

/// Makes a constant of `values` the last input of `group`, and returns its block argument.
mlir::Value addConstantInput(core::GroupOp group, llvm::ArrayRef<float> values);

/// Gives in-place updates memory of their own: a concat fills an empty tensor piece by piece, and
/// a scatter starts from a copy.
Tensor makeInPlace(Graph &graph, mlir::Operation *op);

/// Dense blocks join a list that grows by one each time. The previous result stands for all but the
/// last, which makes the number of kernels linear.
void extendConcats(mlir::ModuleOp module);

} // namespace nicolo
