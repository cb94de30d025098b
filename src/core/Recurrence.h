// A loop over time in which no row of a state depends on another, so that each thread can take a
// few rows through all steps without waiting for the others.
#pragma once

#include "core/Ops.h"

namespace nicolo {

/// Marks a core.loop with the promise that row n of each [rows, columns] tensor in its body follows
/// from row n of the states alone.
constexpr llvm::StringLiteral independentRowsAttribute = "independent_rows";

/// Marks such a loop once it is ready to run as one kernel, and the yield of each group in it. Its
/// body then yields the states and after them the tensors to gather, and its results are the last
/// states and then those tensors, stacked.
constexpr llvm::StringLiteral byRowsAttribute = "by_rows";

/// The most rows that go through the steps together.
constexpr int64_t mostRecurrentRows = 8;

/// Weights up to this size stay in a core's own cache from step to step. Larger ones are better
/// divided among the threads in each step.
constexpr double mostRecurrentWeightBytes = 1 << 20;

} // namespace nicolo
