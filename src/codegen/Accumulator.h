// The running state of a reduction.
#pragma once

#include "codegen/Elements.h"

namespace nicolo {

/// A float minimum or maximum keeps NaN in a second value, so that each step waits for only one
/// instruction of the step before.
class Accumulator {
public:
  /// With `sharesLanes`, the lanes hold parts of one reduction, and not one each.
  Accumulator(KernelEmitter &e, core::ReduceOp op, int64_t lanes, bool sharesLanes);

  Values start() const;
  Values add(mlir::ValueRange state, mlir::Value term) const;
  mlir::Value finish(mlir::ValueRange state) const;
  /// The whole reduction: runs `step` over the variables of `index`, the last of them `count` at a
  /// time, from start() to finish().
  mlir::Value run(llvm::ArrayRef<Dim> index, int64_t count, Emitter::Body step) const;

private:
  mlir::Value combine(mlir::Value total, mlir::Value term) const;
  mlir::Value identity() const;

  KernelEmitter &e;
  Fn fn;
  ElementType type;
  int64_t lanes;
  bool sharesLanes, keepsNan;
};

} // namespace nicolo
