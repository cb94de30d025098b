// The multiply-add of integer products.
#pragma once

#include "codegen/Emitter.h"

namespace nicolo {

/// Adds to each i32 lane of `sums` the products of the integers in that lane of `left` and `right`,
/// which are of the kinds that Target::integers names. Nothing saturates.
mlir::Value addDotProducts(Emitter &e, mlir::Value left, mlir::Value right, mlir::Value sums);

} // namespace nicolo
