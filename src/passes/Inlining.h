// What makes a value cheap or dear to compute where it is read.
#pragma once

#include "core/Access.h"

namespace nicolo {

/// Ops that cost less to repeat than to store and load.
bool isFree(mlir::Operation *op);

/// A compute that reads a smaller value at fixed strides, and so is as free as a broadcast.
bool isSlidingView(mlir::Operation *op);

/// The first step of normalising each channel, which is repeated by its readers: they would
/// otherwise wait for one more pass over memory.
bool centresColumns(mlir::Operation *op);

bool movesLastAxis(mlir::Operation *op);

/// Whether `op` is better stored, because its reader divides the index of its innermost loop.
bool dividesLanes(mlir::Operation *op, const Access &access);

/// Whether a reduction of columns would no longer have a vector of them in one loop.
bool splitsColumns(core::ReduceOp reduce, const Access &access);

} // namespace nicolo
