// Converts between ONNX's TypeProto and the types of the IR.
#pragma once

#include "core/Types.h"
#include "schema/Schemas.h"

namespace nicolo::onnx {

/// Named and missing dimensions become `?`, and a missing type becomes !core.unknown.
mlir::Type importType(mlir::MLIRContext *context, const proto::TypeProto &type);

/// Symbolic dimensions become unnamed ones.
proto::TypeProto exportType(mlir::Type type);

} // namespace nicolo::onnx
