// Compares the version ledger with the schemas of the linked ONNX.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/raw_ostream.h"

namespace nicolo::gen {

/// Describes each difference on `report`, writes the ledger without them to `updated`, and returns
/// their number. If `domains` is not empty, other domains stay as they are.
int checkVersions(llvm::StringRef ledgerPath, llvm::ArrayRef<std::string> domains,
                  llvm::raw_ostream &report, llvm::raw_ostream &updated);

} // namespace nicolo::gen
