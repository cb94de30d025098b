// Turns ONNX's tensors into weights.
#pragma once

#include "core/Types.h"
#include "onnx/ModelFiles.h"
#include "schema/Schemas.h"

namespace nicolo::onnx {

/// The elements as they are laid out in memory, once they are known to fill the tensor's shape.
/// A string tensor gives no bytes. `files` is null where there can be no external data.
BlobRef readElements(const proto::TensorProto &tensor, ModelFiles *files);

core::WeightAttr importTensor(mlir::MLIRContext *context, const proto::TensorProto &tensor,
                              ModelFiles *files);
core::WeightAttr importTensor(mlir::MLIRContext *context, const proto::SparseTensorProto &sparse,
                              ModelFiles *files);

} // namespace nicolo::onnx
