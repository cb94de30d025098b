// The files that nicolo-gen writes.
#pragma once

#include "schema/Manifest.h"

#include "llvm/Support/raw_ostream.h"

namespace nicolo::gen {

/// The TableGen definition of every op in the ledger.
void emitDialect(const schema::Ledger &ledger, llvm::raw_ostream &out);

/// The dialect's reference page.
void emitReference(const schema::Ledger &ledger, llvm::raw_ostream &out);

/// The operators and versions that the importer maps to those ops.
void emitImportTable(const schema::Ledger &ledger, llvm::raw_ostream &out);

/// The kernels' declarations, and each provider's entries in the order in which they are tried.
void emitRegistry(const schema::Ledger &ledger, const schema::Manifest &portable,
                  const schema::Manifest &tuned, llvm::raw_ostream &out);

/// The files of the Python package nicolo.ops, by name.
std::map<std::string, std::string> emitPython(const schema::Ledger &ledger);

} // namespace nicolo::gen
