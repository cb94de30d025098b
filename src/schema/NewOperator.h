// The operator that an entry's `func` declares.
//
//   com.example::Pick(Tensor x, Tensor<int64>? at, int axis=0) -> (Tensor y, Tensor<bool> found)
#pragma once

#include "schema/Manifest.h"

namespace nicolo::schema {

/// The result refers to the text of `entry`. Every plain `Tensor` has the type variable T.
Operator parseSignature(const ManifestEntry &entry);

} // namespace nicolo::schema
