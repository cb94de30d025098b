// The graph rewrites on the core dialect, in the order in which they run.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace nicolo {

struct Target;

/// Merges equal ops, and removes those whose results and symbols nobody uses.
void cleanUp(mlir::ModuleOp module);

/// Rewrites attention's masks and biases so that fusion need not store them at their full size.
void shrinkMasks(mlir::ModuleOp module);

/// Moves transposes down the graph until they cancel or must be paid for. Convolutions are
/// channels-last between transposes, so this keeps whole networks in that layout.
void sinkTransposes(mlir::ModuleOp module);

/// Folds zero padding into convolutions, and constant scales of each output channel, such as a
/// batch normalization's, into the weights and bias of convolutions and matmuls.
void foldIntoProducts(mlir::ModuleOp module);

/// Rewrites 3-D convolutions as 2-D ones where that is free, or lets Winograd's algorithm in.
void flattenVolumes(mlir::ModuleOp module);

/// Computes long reductions that have few results in two stages, so that threads can share the
/// first.
void splitReductions(mlir::ModuleOp module);

/// Turns matmuls and convolutions into products with a right operand in the target's panels.
void packProducts(mlir::ModuleOp module, const Target &target);

/// Folds the division by a quantization's scale into the scales of the integer sums before it.
void foldOutputScales(mlir::ModuleOp module);

/// Decides which values are stored, and gathers the ops that compute each into a group.
void fuse(mlir::ModuleOp module);

/// Marks a constant that folding made, whose bytes may be changed.
constexpr llvm::StringLiteral foldedAttribute = "folded";

/// Once weights are packed, stores them narrow where that loses nothing, and prepares them for
/// paired sums where the target gains by those. It may run again as folding goes on.
void tuneWeights(mlir::ModuleOp module, const Target &target);

/// Likewise narrows the large constants that are only looked up in, once folding is done.
void narrowTables(mlir::ModuleOp module);

/// Once folding is done, gives each core.winograd the guard for its filter, or removes its
/// transformed filter if there is none.
void guardWinograd(mlir::ModuleOp module);

} // namespace nicolo
