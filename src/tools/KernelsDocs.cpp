// `nicolo kernels docs`: writes the operator tables, in Markdown, from the live registry.
#include "core/Error.h"
#include "driver/OutputFile.h"
#include "ops/CustomKernels.h"
#include "schema/Forms.h"
#include "tools/Kernels.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using llvm::formatv;
using llvm::StringRef;

namespace nicolo {
namespace {

struct ProviderPage {
  llvm::StringLiteral name, summary;
};

constexpr ProviderPage pages[] = {
    {"portable", "The plain definition of every operator."},
    {"tuned", "Faster kernels, used by default. All else falls through to the portable ones."},
    {"custom",
     "The kernels of the manifests given with `--kernels`, which come before all others."},
};

/// What one provider does for one operator.
struct Support {
  /// Each distinct list of inputs and outputs, newest first.
  llvm::SetVector<std::string, std::vector<std::string>, std::set<std::string>> forms;
  std::map<schema::OpsetRange, schema::Constraints, std::greater<>> ranges;
};

/// By domain, and then by operator.
using Table = std::map<std::string, std::map<std::string, Support>>;

/// Keeps a name from a manifest from being read as Markdown or HTML.
std::string escape(StringRef text) {
  std::string escaped;
  for (char c : text)
    if (llvm::isAlnum(c) || !llvm::isASCII(c) || StringRef("_.-(), ").contains(c))
      escaped += c;
    else
      escaped += "&#" + std::to_string(int(c)) + ";";
  return escaped;
}

std::string describeForm(const schema::Operator &form) {
  std::vector<std::string> lines;
  for (auto [role, parameters] : {std::pair("in", &form.inputs), {"out", &form.outputs}})
    for (const schema::Parameter &parameter : *parameters)
      lines.push_back(formatv("*{0}* {1}:**{2}**", role, escape(parameter.name),
                              constraintName(form, parameter)));
  return llvm::join(lines, "<br>");
}

void addForm(Support &support, const schema::ManifestEntry &entry, const schema::Operator &form,
             schema::OpsetRange range) {
  schema::Constraints constraints = constraintsOf(form);
  if (!entry.types.empty() && !form.inputs.empty()) {
    auto limited = constraints.find(constraintName(form, form.inputs.front()));
    std::string served = entry.tensorTypes();
    if (limited != constraints.end()) {
      std::erase_if(limited->second, [&](StringRef type) {
        return !llvm::is_contained(llvm::split(served, ' '), type);
      });
      if (limited->second.empty())
        return;
    }
  }
  support.forms.insert(describeForm(form));
  schema::Constraints &known = support.ranges[range];
  for (auto &[variable, types] : constraints)
    known[variable].merge(types);
}

void addEntry(Table &table, const schema::ManifestEntry &entry, const schema::Operator &op) {
  Support &support = table[op.domain.str()][op.name.str()];
  if (!entry.signature.empty())
    return addForm(support, entry, op, entry.opsets);
  int last = schema::OpsetRange::open;
  for (int version : versionsOf(op)) {
    if (entry.opsets.contains(version))
      addForm(support, entry, schema::describeOperator(op.domain, op.name, version).value(),
              {version, last});
    last = version - 1;
  }
}

Table tableOf(StringRef provider, const CustomKernels &custom) {
  Table table;
  if (provider == "custom") {
    for (const CustomKernel &kernel : custom.kernels())
      addEntry(table, kernel.entry, kernel.op);
    return table;
  }
  schema::Ledger ledger = linkedLedger();
  for (const schema::ManifestEntry &entry : builtInManifest(provider, ledger))
    addEntry(table, entry, ledger.at(entry.canonicalName));
  if (provider == "portable")
    for (StringRef name : rewrittenOnImport)
      addEntry(table, {}, ledger.at(name.str()));
  return table;
}

void writeOperator(StringRef name, const Support &support, llvm::raw_ostream &out) {
  std::string start = escape(name) + "|" + llvm::join(support.forms, "<br><br>or<br><br>");
  for (const auto &[range, constraints] : support.ranges) {
    std::vector<std::string> lines;
    for (const auto &[variable, types] : constraints)
      lines.push_back("**" + variable + "** = " + llvm::join(types, ", "));
    out << "|" << std::exchange(start, "|") << "|" << range.str() << "|"
        << llvm::join(lines, "<br>") << "|\n";
  }
}

std::set<StringRef> chooseProviders(llvm::ArrayRef<std::string> names, bool hasCustom) {
  std::set<StringRef> chosen;
  for (const std::string &given : names) {
    StringRef name = given;
    name.consume_back_insensitive("ExecutionProvider");
    auto *page =
        llvm::find_if(pages, [&](auto &each) { return name.equals_insensitive(each.name); });
    if (name.equals_insensitive("cpu"))
      chosen.insert({"portable", "tuned"});
    else if (page != std::end(pages))
      chosen.insert(page->name);
    else
      throw Error("nicolo: unknown provider '" + given +
                  "'; there are portable, tuned, custom, and cpu for the first two");
  }
  if (names.empty())
    chosen.insert({"portable", "tuned"});
  if (names.empty() && hasCustom)
    chosen.insert("custom");
  return chosen;
}

} // namespace

void DocumentKernelsCommand::execute() const {
  std::set<StringRef> chosen = chooseProviders(providers, !manifests.empty());
  CustomKernels custom(manifests);
  std::string contents, tables;
  llvm::raw_string_ostream out(tables);
  for (const ProviderPage &page : pages) {
    if (!chosen.contains(page.name))
      continue;
    contents += formatv("- [{0}](#{0})\n", page.name);
    out << "\n## " << page.name << "\n\n" << page.summary << "\n";
    for (const auto &[domain, operators] : tableOf(page.name, custom)) {
      std::string anchor = page.name.str() + "-" + StringRef(domain).lower();
      std::erase_if(anchor, [](char c) { return !llvm::isAlnum(c) && c != '-' && c != '_'; });
      contents += formatv("  - [{0}](#{1}): {2} operator{3}\n", escape(domain), anchor,
                          operators.size(), operators.size() == 1 ? "" : "s");
      out << "\n### " << page.name << ": " << escape(domain) << "\n\n"
          << "|Operator|Inputs and outputs|Opsets|Types|\n|---|---|---|---|\n";
      for (const auto &[name, support] : operators)
        writeOperator(name, support, out);
    }
  }
  checkOutputPaths(output, custom.files());
  writeDocument(output, "<!-- Generated by `nicolo kernels docs`. Do not edit. -->\n\n"
                        "# Operators\n\n"
                        "The operators that each provider has a kernel for, by opset and type.\n\n"
                        "## Contents\n\n" +
                            contents + tables);
}

} // namespace nicolo
