// The thread pool. Pool.cpp and ThreadCount.cpp stand alone, so a host can compile them in.
#pragma once

#include "include/nicolo.h"

namespace nicolo::rt {

/// The one pool of the library or program that this file is linked into. Its threads start on
/// first use, start again after fork, and end at exit or dlclose. A caller that finds it busy runs
/// its tasks itself. Unless it `spins`, each thread sleeps as soon as it has to wait.
nicolo_pool sharedPool(bool spins = true);

/// NICOLO_NUM_THREADS, else the CPUs that affinity and the cgroup quota allow.
int32_t defaultThreadCount();

} // namespace nicolo::rt
