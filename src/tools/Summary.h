// Prints a value briefly, for a person to read.
#pragma once

#include "nicolo.h"
#include "llvm/Support/raw_ostream.h"

namespace nicolo {

/// The type and first elements of `value`, with its range and mean if there are more.
void printSummary(llvm::raw_ostream &os, llvm::StringRef name, const nicolo_value &value,
                  unsigned indent = 0);

} // namespace nicolo
