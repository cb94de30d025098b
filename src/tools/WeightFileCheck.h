// Checks a weight file against the digest in its header, without its library.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace nicolo {

/// False if `path` does not start as a weight file does. Throws if it is a damaged one.
bool verifyWeightFile(llvm::StringRef path);

} // namespace nicolo
