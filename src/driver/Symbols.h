// Edits the symbols of object files, which are given and returned as their bytes.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace nicolo {

/// Makes every symbol local but `exports`.
std::string localise(llvm::StringRef object, llvm::ArrayRef<std::string> exports);

/// Appends `suffix` to each global symbol that one of `objects` defines, in all of them.
void renameDefinitions(llvm::MutableArrayRef<std::string> objects, llvm::StringRef suffix);

} // namespace nicolo
