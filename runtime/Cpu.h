// Picks, from a model's code for several CPUs, the best that this one has the instructions for.
#pragma once

#include "Abi.h"

namespace nicolo::rt {

/// Of the variants that can run, the one that uses the most instruction sets, and of equals the
/// last. Null, with `error` set, if there is none. Sets that a compiler never uses unasked, such as
/// random numbers and system instructions, do not count.
const Variant *chooseVariant(const Model &model, nicolo_error &error);

/// The width of the integer vectors that code for `features` may use.
int64_t vectorBytesOf(const char *features);

} // namespace nicolo::rt
