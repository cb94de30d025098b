// Compares the version ledger with the schemas of the linked ONNX.
#include "gen/CheckVersions.h"

#include "schema/Forms.h"
#include "schema/Ledger.h"
#include "schema/Schemas.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <fstream>

using llvm::formatv;
using llvm::StringRef;

namespace nicolo::gen {
namespace {

schema::Versions linkedVersions() {
  schema::newestOpset(schema::defaultDomain); // registers the extra schemas
  schema::Versions versions;
  for (const proto::OpSchema &each : proto::OpSchemaRegistry::get_all_schemas())
    versions[each.domain().empty() ? schema::defaultDomain.str() : each.domain()][each.Name()] = {
        each.since_version(), ""};
  return versions;
}

/// The parts of a signature, such as "input X", each with how it is declared.
std::map<std::string, std::string> partsOf(const schema::Operator &op) {
  std::map<std::string, std::string> parts;
  for (auto [role, parameters] : {std::pair("input ", &op.inputs), {"output ", &op.outputs}})
    for (auto [position, parameter] : llvm::enumerate(*parameters))
      parts[role + parameter.name.str()] =
          formatv("{0}{1} at {2}",
                  parameter.arity == schema::Arity::Single     ? ""
                  : parameter.arity == schema::Arity::Optional ? "optional "
                                                               : "variadic ",
                  constraintName(op, parameter), position);
  for (const auto &attribute : llvm::concat<const schema::Attribute>(op.attributes, op.graphs)) {
    std::string value = spellDefault(attribute);
    parts["attribute " + attribute.name.str()] =
        formatv("{0}{1}{2}{3}", attribute.required ? "required " : "", nameOf(attribute.kind),
                value.empty() ? "" : " = ", value);
  }
  return parts;
}

std::vector<std::string> changesBetween(const schema::Operator &old, const schema::Operator &now) {
  std::vector<std::string> changes;
  auto before = partsOf(old), after = partsOf(now);
  for (const auto &[part, form] : before)
    if (!after.contains(part))
      changes.push_back(formatv("{0} is gone", part));
    else if (after[part] != form)
      changes.push_back(formatv("{0} was {1}, and is {2}", part, form, after[part]));
  for (const auto &[part, form] : after)
    if (!before.contains(part))
      changes.push_back(formatv("{0} is new: {1}", part, form));

  auto listExtra = [&](StringRef verb, const schema::Constraints &more, schema::Constraints fewer) {
    for (const auto &[variable, types] : more) {
      std::vector<std::string> extra;
      std::ranges::set_difference(types, fewer[variable], std::back_inserter(extra));
      if (!extra.empty())
        changes.push_back(formatv("{0} {1} {2}", variable, verb, llvm::join(extra, ", ")));
    }
  };
  listExtra("gains", constraintsOf(now), constraintsOf(old));
  listExtra("loses", constraintsOf(old), constraintsOf(now));
  if (schema::findSchema(now.domain, now.name, now.version)->Deprecated())
    changes.emplace_back("it is deprecated");
  if (changes.empty())
    changes.emplace_back("the signature is the same; compare the descriptions");
  return changes;
}

/// Keeps the comment that opens the file.
void writeLedger(StringRef path, const schema::Versions &versions, llvm::raw_ostream &out) {
  std::ifstream file(path.str());
  for (std::string line; std::getline(file, line) && line.starts_with('#');)
    out << line << "\n";
  for (const auto &[domain, operators] : versions) {
    if (!operators.empty())
      out << "\n" << domain << ":\n";
    for (const auto &[name, listed] : operators)
      out << "  " << name << ": " << listed.version << "\n";
  }
}

} // namespace

int checkVersions(StringRef ledgerPath, llvm::ArrayRef<std::string> domains,
                  llvm::raw_ostream &report, llvm::raw_ostream &updated) {
  schema::Versions ledger = schema::readVersions(ledgerPath), linked = linkedVersions();
  for (const std::string &domain : llvm::make_first_range(linked))
    ledger.try_emplace(domain);

  int differences = 0;
  for (auto &[domain, listed] : ledger) {
    if (!domains.empty() && !llvm::is_contained(domains, domain))
      continue;
    auto note = [&](StringRef where, StringRef name) -> llvm::raw_ostream & {
      ++differences;
      return report << where << ": " << schema::displayName(domain, name) << " ";
    };
    for (const auto &[name, old] : listed)
      if (!linked[domain].contains(name))
        note(old.where, name) << "has vanished\n";
    for (const auto &[name, now] : linked[domain]) {
      auto old = listed.find(name);
      if (old == listed.end()) {
        note(ledgerPath, name) << "is new, at version " << now.version << "\n";
        continue;
      }
      const auto &[version, where] = old->second;
      if (version == now.version)
        continue;
      std::optional<schema::Operator> before = schema::describeOperator(domain, name, version);
      note(where, name) << formatv(before ? "has a newer version than {0}: {1}\n"
                                          : "has no version {0}; its newest is {1}\n",
                                   version, now.version);
      if (before)
        for (const std::string &change :
             changesBetween(*before, schema::describeOperator(domain, name, now.version).value()))
          report << "  " << change << "\n";
    }
    listed = linked[domain];
  }
  writeLedger(ledgerPath, ledger, updated);
  return differences;
}

} // namespace nicolo::gen
