// Writes the importer's table: one row of domain, name and schema version for each op.
#include "gen/Emitters.h"

#include "llvm/ADT/STLExtras.h"

namespace nicolo::gen {

void emitImportTable(const schema::Ledger &ledger, llvm::raw_ostream &out) {
  for (const schema::Operator &op : llvm::make_second_range(ledger))
    out << "{\"" << op.domain << "\", \"" << op.name << "\", " << op.version << "},\n";
}

} // namespace nicolo::gen
