// Checks the caller's inputs, and wraps them as values.
#pragma once

#include "Abi.h"

namespace nicolo::rt {

/// A value over the caller's memory, or over the input's default. Unwinds if `given` does not fit.
Value *importInput(Context &context, size_t position, nicolo_value given);

} // namespace nicolo::rt
