// The types and attributes that the onnx and core dialects share.
#pragma once

#include "core/Dim.h"
#include "core/ElementType.h"
#include "core/Weights.h"

#include "mlir/IR/Attributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"

#include "core/Dialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "core/Types.h.inc"

#define GET_ATTRDEF_CLASSES
#include "core/Attributes.h.inc"

namespace llvm {
inline hash_code hash_value(const nicolo::Dims &dims) { return hash_combine_range(dims); }
} // namespace llvm

namespace nicolo {

/// The name of the ONNX node that a location stands for, or an empty string.
std::string nodeName(mlir::Location location);
/// How messages start for a location: "node 'name': ", or nothing.
std::string describeNode(mlir::Location location);

} // namespace nicolo
