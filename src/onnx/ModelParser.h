// Parses a model file, binary or text, without copying its weights.
#pragma once

#include "schema/Schemas.h"

namespace nicolo::onnx {

/// Large tensors of a binary model come back as external data at ModelFiles::self.
proto::ModelProto parseModel(llvm::StringRef contents);

} // namespace nicolo::onnx
