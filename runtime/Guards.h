// What code that is compiled with --guard calls before each launch.
#pragma once

#include "Abi.h"

namespace nicolo::rt {

/// Runs a kernel twice on copies of its tensors and its scratch: once with an inaccessible page
/// just before each, and once with one just after. Inputs are read-only. Unwinds if the two runs
/// differ, which shows that they depend on memory that the kernel did not write.
///
/// `args` are the kernel's `count` words, and then the bytes of each of its `results` and of each
/// input, which are `tensors` in all. `destination` is the tensor that the first result updates in
/// place, or 0.
extern "C" void nicolo_rt_rehearse(Context *, Kernel, const int64_t *args, int64_t tasks,
                                   int64_t scratchBytes, int64_t count, int64_t tensors,
                                   int64_t results, int64_t destination, const char *node);

} // namespace nicolo::rt
