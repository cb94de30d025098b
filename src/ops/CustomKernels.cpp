// Loads and checks the user's manifests, and matches nodes with their entries.
#include "ops/CustomKernels.h"

#include "core/Error.h"
#include "onnx/FunctionFile.h"
#include "onnx/OperatorTable.h"
#include "onnx/Ops.h"
#include "schema/NewOperator.h"
#include "schema/YamlFile.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/Path.h"

#include <filesystem>

using namespace mlir;
using nicolo::schema::ManifestEntry;
using nicolo::schema::YamlFile;

namespace nicolo {
namespace {

/// Unknown keys belong to other tools, but a slip in one of ours would drop a limit unnoticed.
void refuseMisspelling(const YamlFile &file, const YAML::Node &map, ArrayRef<StringRef> keys) {
  for (const auto &[key, value] : file.fields(map))
    for (StringRef known : keys)
      if (known != key.Scalar() && known.edit_distance_insensitive(key.Scalar()) <= 1)
        file.fail(key, "unknown key '" + key.Scalar() + "'; did you mean '" + known + "'?");
}

template <typename T> T orThrow(llvm::Expected<T> value) {
  if (!value)
    throw Error(llvm::toString(value.takeError()));
  return std::move(*value);
}

bool definesFunction(StringRef path, StringRef name) {
  using namespace llvm::object;
  OwningBinary<Binary> file = orThrow(createBinary(path));
  if (auto *archive = dyn_cast<Archive>(file.getBinary())) {
    if (archive->isThin())
      throw Error("this is a thin archive; make one that holds its members");
    if (!archive->hasSymbolTable())
      throw Error("the archive has no index; run ranlib on it");
    return orThrow(archive->findSym(name)).has_value();
  }
  auto *object = dyn_cast<ObjectFile>(file.getBinary());
  if (!object || !object->isELF() || !object->isRelocatableObject())
    throw Error("this is not an ELF object file or archive; compile it with -c -fPIC");
  return llvm::any_of(object->symbols(), [&](const SymbolRef &symbol) {
    uint32_t flags = orThrow(symbol.getFlags());
    return (flags & SymbolRef::SF_Global) && !(flags & SymbolRef::SF_Undefined) &&
           orThrow(symbol.getType()) == SymbolRef::ST_Function && orThrow(symbol.getName()) == name;
  });
}

/// Calls `action`, and puts the entry and the file that it names before any Error.
template <typename Action> auto reading(const ManifestEntry &entry, StringRef path, Action action) {
  try {
    return action();
  } catch (const Error &error) {
    entry.fail(path + ": " + error.what());
  }
}

void checkFunction(const CustomKernel &kernel) {
  const ManifestEntry &entry = kernel.entry;
  StringRef name = entry.kernels.front();
  if (!kernel.op.graphs.empty())
    entry.fail(kernel.op.name + " has a subgraph, which a C function cannot run");
  if (name.starts_with("nicolo_"))
    entry.fail("names that start with nicolo_ are reserved");
  if (!llvm::count_if(kernel.objects, [&](StringRef path) {
        return reading(entry, path, [&] { return definesFunction(path, name); });
      }))
    entry.fail("unknown kernel '" + name + "': " + llvm::join(kernel.objects, ", ") +
               " defines no such function; in C++ it must be extern \"C\"");
}

std::vector<std::vector<std::string>> readShapes(const CustomKernel &kernel) {
  const YamlFile &file = *kernel.entry.file;
  std::vector<std::vector<std::string>> shapes;
  std::optional<YAML::Node> given = file.field(*kernel.entry.node, "shapes");
  if (!given)
    return shapes;
  for (const YAML::Node &shape : YamlFile::items(*given)) {
    std::vector<std::string> &parts = shapes.emplace_back();
    for (const YAML::Node &part : YamlFile::items(shape)) {
      if (!part.IsScalar())
        file.fail(*given, "a shape is an expression or a list of them; put \"?\" in quotes");
      parts.push_back(part.Scalar());
    }
  }
  if (shapes.size() != kernel.op.outputs.size())
    file.fail(*given, "'shapes' needs one item for each of the " + Twine(kernel.op.outputs.size()) +
                          " output(s) of " + kernel.op.name + ", and has " + Twine(shapes.size()));
  return shapes;
}

/// The definition of the built-in kernel that the entry names.
auto findBuiltIn(const CustomKernel &kernel) -> decltype(Kernel::lower) {
  const ManifestEntry &entry = kernel.entry;
  StringRef name = entry.kernels.front();
  if (name == schema::functionBodyKernel && kernel.op.hasFunctionBody)
    return nullptr;
  for (const Registry::Entry &known : llvm::concat<const Registry::Entry>(
           Registry::builtIn(Provider::Portable), Registry::builtIn(Provider::Tuned))) {
    if (known.opName != kernel.binding.opName || known.kernel.name != name)
      continue;
    if (!known.types.empty() &&
        !llvm::all_of(llvm::split(kernel.binding.types, ' '), [&](StringRef type) {
          return llvm::is_contained(llvm::split(known.types, ' '), type);
        }))
      entry.fail("'" + name + "' serves only " + known.types + "; limit the entry with 'types'");
    return known.kernel.lower;
  }
  entry.fail("unknown kernel '" + name + "' for " + kernel.op.name +
             "; name the file that defines it with 'object' or 'onnx'");
}

} // namespace

CustomKernels::CustomKernels(ArrayRef<std::string> manifests) {
  if (manifests.empty())
    return;
  schema::Manifest merged;
  for (const std::string &path : manifests) {
    merged = mergeManifests(merged, schema::readManifest(path));
    addFile(path);
  }
  schema::Ledger ledger = linkedLedger();
  for (ManifestEntry &entry : merged) {
    loaded.emplace_back().entry = std::move(entry);
    load(loaded.back(), ledger);
  }
}

std::string CustomKernels::addFile(const Twine &path) {
  std::string absolute = std::filesystem::absolute(path.str());
  if (!llvm::is_contained(read, absolute))
    read.push_back(absolute);
  return absolute;
}

void CustomKernels::load(CustomKernel &kernel, const schema::Ledger &ledger) {
  const ManifestEntry &entry = kernel.entry;
  const YamlFile &file = *entry.file;
  refuseMisspelling(file, *entry.node, {"opsets", "types", "shapes", "kernels"});
  if (entry.signature.empty()) {
    kernel.op = resolveEntry(entry, ledger);
    if (file.field(*entry.node, "func"))
      entry.fail("an entry has either 'op' or 'func', not both");
    if (llvm::is_contained(rewrittenOnImport, entry.canonicalName))
      entry.fail(kernel.op.name + " has no kernel to replace: it is rewritten on import");
  } else {
    kernel.op = parseSignature(entry);
    checkEntry(entry, kernel.op);
    if (ledger.contains(kernel.op.canonicalName()))
      entry.fail(kernel.op.name + " is a known operator; name it with 'op'");
  }
  const std::string &name = entry.kernels.front();
  kernel.binding = {texts.save(entry.signature.empty() ? "onnx." + kernel.op.mnemonic() : ""),
                    entry.opsets.first,
                    entry.opsets.last,
                    texts.save(entry.tensorTypes()),
                    {name, nullptr, "custom"}};

  YAML::Node source = YamlFile::items(file.field(*entry.node, "kernels").value()).front();
  refuseMisspelling(file, source, {"object", "onnx"});
  if (file.field(source, "arg_meta"))
    entry.fail("'arg_meta' must be null; limit the entry with 'types'");
  auto pathOf = [&](const YAML::Node &node) {
    return addFile(
        (std::filesystem::path(file.path()).parent_path() / file.text(node, "a file")).string());
  };
  std::optional<YAML::Node> objects = file.field(source, "object"),
                            functions = file.field(source, "onnx");
  if (objects && functions)
    entry.fail("a kernel has either 'object' or 'onnx', not both");
  if (objects) {
    for (const YAML::Node &object : YamlFile::items(*objects))
      kernel.objects.push_back(pathOf(object));
    checkFunction(kernel);
    kernel.shapes = readShapes(kernel);
  } else if (functions) {
    std::string path = pathOf(*functions);
    kernel.functions =
        reading(entry, path, [&] { return std::make_shared<onnx::FunctionFile>(path, name); });
  } else {
    kernel.binding.kernel.lower = findBuiltIn(kernel);
  }
}

CustomKernel *CustomKernels::find(Operation *op, std::optional<TypeRange> operandTypes) {
  if (loaded.empty())
    return nullptr;
  auto unknown = dyn_cast<onnx::UnknownOp>(op);
  std::string name = onnx::operatorName(op);
  // A model may use a domain without importing it.
  int64_t version = unknown ? std::max<int64_t>(unknown.getOpset(), 1) : onnx::originalVersion(op);
  for (CustomKernel &kernel : loaded)
    if (!kernel.isExpanding && kernel.entry.signature.empty() == !unknown &&
        schema::displayName(kernel.op.domain, kernel.op.name) == name &&
        kernel.entry.opsets.contains(version) &&
        (!operandTypes || kernel.binding.fits(*operandTypes)))
      return &kernel;
  return nullptr;
}

std::vector<std::string> CustomKernels::objectsOf(ArrayRef<Registry::Selection> selections) const {
  llvm::SetVector<StringRef> objects;
  for (const CustomKernel &kernel : loaded)
    if (llvm::any_of(selections, [&](const Registry::Selection &used) {
          return used.kernel.name.data() == kernel.binding.kernel.name.data();
        }))
      objects.insert(kernel.objects.begin(), kernel.objects.end());
  return {objects.begin(), objects.end()};
}

schema::Ledger linkedLedger() {
  const std::tuple<StringRef, StringRef, int> rows[] = {
#include "onnx/ImportTable.inc"
  };
  schema::Ledger ledger;
  for (const auto &row : rows) {
    schema::Operator op = std::apply(schema::describeOperator, row).value();
    ledger.emplace(op.canonicalName(), op);
  }
  return ledger;
}

schema::Manifest builtInManifest(StringRef provider, const schema::Ledger &ledger) {
  llvm::StringMap<std::string> names;
  for (const auto &[name, op] : ledger)
    names["onnx." + op.mnemonic()] = name;
  schema::Manifest manifest;
  for (const Registry::Entry &known :
       Registry::builtIn(provider == "portable" ? Provider::Portable : Provider::Tuned)) {
    if (known.kernel.provider != provider)
      continue;
    ManifestEntry &entry = manifest.emplace_back();
    entry.canonicalName = names.at(known.opName);
    entry.opsets = {known.firstVersion, known.lastVersion};
    entry.kernels = {known.kernel.name.str()};
    for (StringRef type : llvm::split(known.types, ' '))
      if (type.consume_front("tensor("))
        entry.types.insert(type.drop_back().str());
  }
  return manifest;
}

} // namespace nicolo
