// Conversions as ONNX's Cast defines them, for the operators that build on it.
#pragma once

#include "ops/Builder.h"

namespace nicolo {

/// Like `cast`, but a value beyond the range of a float type of at most 8 bits, infinity included,
/// becomes the nearest finite one. NaN stays NaN. For other types this is just `cast`.
Tensor saturatingCast(const Tensor &x, ElementType type);

/// Like `cast`, but also prints numbers as strings, and parses strings.
Tensor castWithText(const Tensor &x, ElementType type);

} // namespace nicolo
