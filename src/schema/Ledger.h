// The version ledger: which schema version each op of the dialect is generated from.
#pragma once

#include "schema/Operator.h"

#include <map>

namespace nicolo::schema {

struct ListedVersion {
  int version;
  /// File and line, for errors.
  std::string where;
};

/// By domain, and then by operator.
using Versions = std::map<std::string, std::map<std::string, ListedVersion>>;

/// What a ledger says, whether or not the linked ONNX agrees.
Versions readVersions(llvm::StringRef path);

/// Operators by canonical name.
using Ledger = std::map<std::string, Operator>;

/// A version that has no schema is an error.
Ledger readLedger(llvm::StringRef path);

} // namespace nicolo::schema
