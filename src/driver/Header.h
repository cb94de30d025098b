// The C header that goes with a compiled library.
#pragma once

#include "driver/Link.h"

namespace nicolo {

/// Self-contained: it holds nicolo.h too. `prefix` starts the names of the library's functions.
std::string renderHeader(const LinkJob &job, llvm::StringRef prefix);

/// Throws if `path` has contents that `renderHeader` did not produce.
void checkHeaderIsReplaceable(llvm::StringRef path);

} // namespace nicolo
