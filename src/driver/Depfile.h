// The dependency file of a compile, in the syntax that Make, Ninja and CMake share.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace nicolo {

/// `prerequisites` is not empty. Throws for a path that one of those tools would misread.
std::string renderDepfile(llvm::StringRef target, llvm::ArrayRef<std::string> prerequisites);

} // namespace nicolo
