// The rewrites of groups, in the order in which they run.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace nicolo {

/// Moves the groups that give the same result in each round of a loop before that loop.
void hoistInvariants(mlir::ModuleOp module);

/// Prepares loops with independent rows to run as one kernel each: see core/Recurrence.h.
void joinRecurrences(mlir::ModuleOp module);

/// Lets attention read its keys and values before they are packed: see core/FewRows.h.
void offerUnpacked(mlir::ModuleOp module);

} // namespace nicolo
