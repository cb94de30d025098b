// Reads, merges, writes and checks kernel manifests.
#include "schema/Manifest.h"

#include "core/Error.h"
#include "schema/Forms.h"
#include "schema/YamlFile.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using llvm::StringRef;

namespace nicolo::schema {

std::string OpsetRange::str() const {
  if (last == open)
    return std::to_string(first) + "+";
  return first == last ? std::to_string(first) : llvm::formatv("[{0}, {1}]", first, last).str();
}

std::string ManifestEntry::tensorTypes() const {
  return llvm::join(
      llvm::map_range(types, [](const std::string &type) { return "tensor(" + type + ")"; }), " ");
}

void ManifestEntry::fail(const llvm::Twine &message) const { throw Error(where + ": " + message); }

static OpsetRange readOpsets(const YamlFile &file, const YAML::Node &node) {
  OpsetRange range;
  bool valid = false;
  if (node.IsSequence() && node.size() == 2) {
    range = {file.number(node[0], "an opset"), file.number(node[1], "an opset")};
    valid = range.first <= range.last;
  } else if (node.IsScalar()) {
    StringRef text = node.Scalar();
    bool open = text.consume_back("+");
    valid = !text.getAsInteger(10, range.first) && range.first >= 1;
    if (!open)
      range.last = range.first;
  }
  if (!valid)
    file.fail(node, "'opsets' must look like 13, 13+ or [6, 12]");
  return range;
}

static ManifestEntry readEntry(const YamlFile &file, const YAML::Node &node,
                               StringRef defaultNamespace) {
  std::optional<YAML::Node> op = file.field(node, "op"), func = file.field(node, "func");
  if (!op && !func)
    file.fail(node, "an entry needs either 'op' or 'func'");

  ManifestEntry entry;
  entry.where = file.where(node);
  std::string declaration = file.text(op ? *op : *func, "an operator");
  if (!op)
    entry.signature = declaration;
  StringRef name = StringRef(declaration).split('(').first.trim();
  if (name.empty())
    entry.fail("the operator has no name");
  entry.canonicalName = name.contains("::") ? name.str() : (defaultNamespace + "::" + name).str();

  if (std::optional<YAML::Node> opsets = file.field(node, "opsets"))
    entry.opsets = readOpsets(file, *opsets);
  if (std::optional<YAML::Node> types = file.field(node, "types")) {
    for (const YAML::Node &type : YamlFile::items(*types))
      entry.types.insert(file.text(type, "an element type"));
    if (entry.types.empty())
      file.fail(*types, "'types' is empty; leave it out to serve every type");
  }
  if (std::optional<YAML::Node> kernels = file.field(node, "kernels")) {
    for (const YAML::Node &kernel : YamlFile::items(*kernels)) {
      std::optional<YAML::Node> kernelName = file.field(kernel, "kernel_name");
      if (!kernelName)
        file.fail(kernel, "a kernel needs a 'kernel_name'");
      entry.kernels.push_back(file.text(*kernelName, "'kernel_name'"));
    }
  }
  return entry;
}

/// The entry of `manifest` for the same operator with the same limits, or null.
static const ManifestEntry *findSame(const Manifest &manifest, const ManifestEntry &entry) {
  auto same = llvm::find_if(manifest, [&](const ManifestEntry &other) {
    return other.canonicalName == entry.canonicalName && other.opsets == entry.opsets &&
           other.types == entry.types;
  });
  return same == manifest.end() ? nullptr : &*same;
}

Manifest readManifest(StringRef path, StringRef defaultNamespace) {
  auto file = std::make_shared<const YamlFile>(path);
  if (!file->root().IsNull() && !file->root().IsSequence())
    file->fail(file->root(), "a manifest is a list of entries, each of which starts with '- '");

  Manifest manifest;
  for (const YAML::Node &node : file->root()) {
    ManifestEntry entry = readEntry(*file, node, defaultNamespace);
    if (const ManifestEntry *earlier = findSame(manifest, entry))
      entry.fail(entry.canonicalName + " already has an entry at " + earlier->where);
    entry.file = file;
    entry.node = std::make_shared<const YAML::Node>(node);
    manifest.push_back(std::move(entry));
  }
  return manifest;
}

Manifest mergeManifests(const Manifest &primary, const Manifest &fallback) {
  Manifest merged = primary;
  llvm::copy_if(fallback, std::back_inserter(merged),
                [&](const ManifestEntry &entry) { return !findSame(primary, entry); });
  return merged;
}

std::string renderManifest(const Manifest &manifest) {
  std::vector<std::string> entries;
  for (const ManifestEntry &entry : manifest) {
    YAML::Emitter out;
    out << YAML::BeginSeq;
    entry.file->write(*entry.node, out);
    out << YAML::EndSeq;
    if (!out.good())
      entry.fail("the entry cannot be written: " + out.GetLastError());
    entries.emplace_back(out.c_str());
  }
  return (entries.empty() ? "[]" : llvm::join(entries, "\n\n")) + "\n";
}

void checkEntry(const ManifestEntry &entry, const Operator &op) {
  if (entry.kernels.size() != 1)
    entry.fail("the entry for " + op.name + " needs exactly one kernel");
  for (const std::string &type : entry.types) {
    StringRef allowed = op.inputs.empty() ? "" : StringRef(op.inputs.front().types);
    if (!llvm::is_contained(llvm::split(allowed, ' '), "tensor(" + type + ")"))
      entry.fail("the first input of " + op.name + " cannot be of type '" + type + "'; it takes " +
                 (allowed.empty() ? "none" : allowed));
  }
}

const Operator &resolveEntry(const ManifestEntry &entry, const Ledger &ledger) {
  auto found = ledger.find(entry.canonicalName);
  if (found == ledger.end())
    entry.fail("unknown operator " + entry.canonicalName +
               "; a new one needs 'func' with its signature");
  const Operator &op = found->second;
  checkEntry(entry, op);
  if (entry.kernels.front() == functionBodyKernel && !op.hasFunctionBody)
    entry.fail(op.name + " has no ONNX function body");

  std::vector<int> versions = versionsOf(op);
  if (llvm::none_of(versions, [&](int version) { return entry.opsets.contains(version); }))
    entry.fail(llvm::formatv("'opsets' holds no version of {0}, which has the versions {1}",
                             op.name, llvm::make_range(versions.rbegin(), versions.rend())));
  return op;
}

} // namespace nicolo::schema
