// Turns a run's results into values that the caller owns.
#pragma once

#include "Abi.h"

namespace nicolo::rt {

/// Trades a reference to `value` for a value in the caller's form that shares memory with nothing.
/// It copies only what is shared. May unwind.
Value *exportOutput(Context &context, Value *value);

/// Lets an exported value outlive the run.
void lendOutput(Context &context, Value *output);

} // namespace nicolo::rt
