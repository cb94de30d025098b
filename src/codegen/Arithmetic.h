// The elementwise functions, on scalars or vectors.
#pragma once

#include "codegen/Emitter.h"

namespace nicolo {

/// The operands are all scalars or all vectors, of the element type `type`. Not for the functions
/// that change the type.
mlir::Value emitFunction(Emitter &e, Fn fn, ElementType type, mlir::ValueRange operands);

/// The functions of floats from Fn::Floor on, and their remainder.
mlir::Value emitMath(Emitter &e, Fn fn, mlir::ValueRange operands);

/// Truncates. No divisor may be 0 or, with signs, -1.
mlir::Value emitQuotient(Emitter &e, ElementType type, mlir::Value a, mlir::Value b);

mlir::Value emitCast(Emitter &e, mlir::Value x, ElementType from, ElementType to);
mlir::Value emitBitcast(Emitter &e, mlir::Value x, ElementType to);

/// Whether a condition holds in some lane. A scalar stays as it is.
mlir::Value anyLane(Emitter &e, mlir::Value condition);
/// Combines a vector's lanes with `fn`, in halves.
mlir::Value reduceLanes(Emitter &e, Fn fn, ElementType type, mlir::Value vector);
mlir::Value reduceLanes(Emitter &e, mlir::Value vector,
                        llvm::function_ref<mlir::Value(mlir::Value, mlir::Value)> combine);

} // namespace nicolo
