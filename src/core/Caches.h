// What lets a cache of keys or values grow in the caller's memory.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace nicolo {

/// Marks a core.compute that copies the tensor of its last load, and clears those elements which
/// nothing relies on. Where that tensor is updated in place, the compute may be left out.
constexpr llvm::StringLiteral clearsSpareAttribute = "clears_spare";

} // namespace nicolo
