// Decides where the tensors of one block live, and when its heap values are released.
#pragma once

#include "core/Ops.h"

#include "llvm/ADT/MapVector.h"

namespace nicolo {

/// The value that owns the memory of `value`: it looks through aliases, updates in place and unbox.
mlir::Value ownerOf(mlir::Value value);

/// Whether the op's result needs memory of its own.
bool allocates(mlir::Operation *op);

/// The model's input that is copied whole to the start of `empty` and read nowhere else, as a cache
/// is before new tokens join it, or null.
mlir::Value extendedInput(core::EmptyOp empty);

struct MemoryPlan {
  explicit MemoryPlan(mlir::Block &block);

  /// Tensors that are never alive together share a slot of the arena. Sizes are symbolic, so a
  /// slot is as large as its largest tenant turns out to be.
  llvm::SmallVector<llvm::SmallVector<mlir::Value>> slots;
  /// The op before which the slots are allocated.
  mlir::Operation *arenaStart = nullptr;
  /// The heap values and heap tensors that each op is the last to use. A tensor is on the heap if
  /// it is boxed, or if its size depends on data.
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<mlir::Value, 1>> released;
};

} // namespace nicolo
