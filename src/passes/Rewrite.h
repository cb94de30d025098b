// The loop that the graph rewrites share.
#pragma once

#include "core/Graph.h"

#include "mlir/IR/BuiltinOps.h"

namespace nicolo {

/// The ops that work on whole tensors, in order: not the scalar ops in bodies.
inline llvm::SmallVector<mlir::Operation *> tensorOps(mlir::ModuleOp module) {
  llvm::SmallVector<mlir::Operation *> ops;
  module.walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation *op) {
    if (op->getNumResults() != 1 || !llvm::isa<core::TensorType>(op->getResult(0).getType()))
      return mlir::WalkResult::advance();
    ops.push_back(op);
    return mlir::WalkResult::skip();
  });
  return ops;
}

inline llvm::SmallVector<mlir::Operation *> tensorOpsBackwards(mlir::ModuleOp module) {
  return llvm::to_vector(llvm::reverse(tensorOps(module)));
}

/// Replaces each op for which `rewrite` gives a tensor, once, in graph order. Replaced ops are
/// erased only at the end, since analyses hold their addresses.
inline void rewriteOps(mlir::ModuleOp module,
                       llvm::function_ref<Tensor(Graph &, mlir::Operation *)> rewrite) {
  llvm::SmallVector<mlir::Operation *> replaced;
  for (mlir::Operation *op : tensorOps(module)) {
    Graph graph(op);
    if (Tensor replacement = rewrite(graph, op)) {
      op->getResult(0).replaceAllUsesWith(replacement.value());
      op->dropAllReferences();
      replaced.push_back(op);
    }
  }
  for (mlir::Operation *op : replaced)
    op->erase();
}

} // namespace nicolo
