// `nicolo kernels list`: prints the registry, or the kernels that one model selects and links.
#include "ops/CustomKernels.h"
#include "tools/Commands.h"
#include "tools/Kernels.h"

#include "llvm/Support/JSON.h"

namespace json = llvm::json;
using llvm::formatv;
using llvm::StringRef;

namespace nicolo {
namespace {

/// JSON holds only valid UTF-8, and a manifest or a path may hold anything.
std::string text(StringRef bytes) {
  return json::isUTF8(bytes) ? bytes.str() : json::fixUTF8(bytes);
}

template <typename Range> json::Array texts(const Range &range) {
  return json::Array(llvm::map_range(range, text));
}

json::Object describe(StringRef op, StringRef provider, StringRef kernel) {
  return json::Object{{"op", text(op)}, {"provider", text(provider)}, {"kernel", text(kernel)}};
}

/// The entries in the order in which they are tried.
json::Object describeRegistry(const CompileOptions &options) {
  CustomKernels custom(options.kernels);
  schema::Ledger ledger = linkedLedger();
  schema::Manifest merged;
  for (const CustomKernel &kernel : custom.kernels())
    merged.push_back(kernel.entry);
  std::vector<StringRef> providers(merged.size(), "custom");
  for (StringRef provider : {"tuned", "portable"}) {
    if (provider == "tuned" && options.portable)
      continue;
    merged = mergeManifests(merged, builtInManifest(provider, ledger));
    providers.resize(merged.size(), provider);
  }

  json::Array kernels;
  for (auto [entry, provider] : llvm::zip_equal(merged, providers)) {
    auto [domain, name] = StringRef(entry.canonicalName).rsplit("::");
    json::Object row = describe(schema::displayName(domain, name), provider, entry.kernels.front());
    row["opsets"] = entry.opsets.str();
    row["types"] = texts(entry.types);
    kernels.push_back(std::move(row));
  }
  return json::Object{{"kernels", std::move(kernels)}, {"files", texts(custom.files())}};
}

json::Object describeModel(StringRef model, const CompileOptions &options) {
  KernelUse use = blaming(model, [&] { return kernelsOf(model, options); });
  json::Array kernels;
  for (const auto &[op, provider, kernel] : use.selected)
    kernels.push_back(describe(op, provider, kernel));
  return json::Object{{"kernels", std::move(kernels)},
                      {"functions", texts(use.functions)},
                      {"objects", texts(use.objects)}};
}

void printLine(const llvm::Twine &line) {
  llvm::printEscapedString(StringRef(line.str()).rtrim(), llvm::outs());
  llvm::outs() << "\n";
}

void printText(const json::Object &listing) {
  for (const json::Value &value : *listing.getArray("kernels")) {
    const json::Object &row = *value.getAsObject();
    auto cell = [&](StringRef key) { return row.getString(key).value_or(""); };
    std::string types;
    if (const json::Array *limits = row.getArray("types"))
      for (const json::Value &type : *limits)
        types += " " + type.getAsString()->str();
    printLine(formatv("{0,-40} {1,-8} {2,-28} {3}{4}", cell("op"), cell("provider"), cell("kernel"),
                      cell("opsets"), types));
  }
  for (StringRef key : {"functions", "objects"})
    if (const json::Array *linked = listing.getArray(key))
      for (const json::Value &name : *linked)
        printLine("links " + *name.getAsString());
}

} // namespace

void ListKernelsCommand::execute() const {
  json::Object listing = model.empty() ? describeRegistry(options) : describeModel(model, options);
  if (asJson)
    llvm::outs() << formatv("{0:2}\n", json::Value(std::move(listing)));
  else
    printText(listing);
}

} // namespace nicolo
