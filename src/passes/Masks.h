// Values as large as attention's scores, which need not be stored at that size.
#pragma once

#include "core/Ops.h"

namespace nicolo {

/// Whether `value` is as large as attention's scores, but follows from smaller values in a few
/// cheap steps. Each head computes such a mask again, so that memory grows with the length alone.
bool isMask(mlir::Value value);

} // namespace nicolo
