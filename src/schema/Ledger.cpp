// The version ledger: which schema version each op of the dialect is generated from.
#include "schema/Ledger.h"

#include "core/Error.h"
#include "schema/YamlFile.h"

namespace nicolo::schema {

Versions readVersions(llvm::StringRef path) {
  YamlFile file(path);
  if (!file.root().IsMap())
    file.fail(file.root(), "a ledger maps domains to their operators");

  Versions versions;
  for (const auto &[domain, operators] : file.fields(file.root())) {
    if (!operators.IsMap())
      file.fail(domain, "a domain maps operators to their versions");
    for (const auto &[name, version] : file.fields(operators))
      versions[file.text(domain, "a domain")][file.text(name, "an operator")] = {
          file.number(version, "a version"), file.where(name)};
  }
  return versions;
}

Ledger readLedger(llvm::StringRef path) {
  Ledger ledger;
  for (const auto &[domain, operators] : readVersions(path)) {
    for (const auto &[name, listed] : operators) {
      std::optional<Operator> op = describeOperator(domain, name, listed.version);
      if (!op)
        throw Error(listed.where + ": the linked ONNX has no version " +
                    llvm::Twine(listed.version) + " of " + displayName(domain, name));
      ledger.emplace(op->canonicalName(), *op);
    }
  }
  return ledger;
}

} // namespace nicolo::schema
