// Identifies the groups that can run the same kernel.
#pragma once

#include "core/Ops.h"

#include "mlir/IR/BuiltinOps.h"

namespace nicolo {

using Fingerprint = std::vector<const void *>;

/// Returns a key that is equal for groups that differ only in the names of their symbols, and
/// appends those symbols to `symbols` in a canonical order.
Fingerprint computeFingerprint(core::GroupOp group, Dims &symbols);

/// Marks the groups that differ from several others only in the offsets at which they read or
/// write, as the pieces of a Concat or Split do.
void markSharedOffsets(mlir::ModuleOp module);

/// A detached copy of a group, which has each of `symbols` in place of one of `offsets`.
struct GeneralizedGroup {
  mlir::OwningOpRef<core::GroupOp> group;
  Dims symbols, offsets;
};

/// Generalizes a group that markSharedOffsets has marked.
std::optional<GeneralizedGroup> generalizeOffsets(core::GroupOp group);

} // namespace nicolo
