// Describes a model, and finds the description in a library.
#include "driver/Description.h"

#include "core/Error.h"
#include "core/Ops.h"
#include "driver/DeclaredType.h"
#include "driver/Descriptor.h"
#include "driver/JsonText.h"
#include "driver/TypeText.h"
#include "onnx/Import.h"
#include "onnx/Outline.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "runtime/ElementTypes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/FileSystem.h"

#include <regex>

using llvm::ArrayRef;
using llvm::StringRef;
namespace json = llvm::json;
namespace object = llvm::object;

namespace nicolo {
namespace {

json::Value describe(const nicolo_dim &dim) {
  if (dim.size >= 0)
    return dim.size;
  return dim.name ? json::Value(jsonText(dim.name)) : nullptr;
}

json::Value describe(const nicolo_type &type) {
  json::Object object{
      {"kind", type.kind}, {"element_type", type.element_type}, {"text", jsonText(typeText(type))}};
  if (type.inner)
    object["inner"] = describe(*type.inner);
  if (type.kind == NICOLO_TENSOR && type.rank >= 0) {
    json::Array shape;
    for (const nicolo_dim &dim : ArrayRef(type.dims, type.rank))
      shape.push_back(describe(dim));
    object["shape"] = std::move(shape);
  }
  return object;
}

json::Value describe(ArrayRef<Signature::Port> ports) {
  json::Array array;
  for (const Signature::Port &port : ports)
    array.push_back(json::Object{{"name", jsonText(port.name)},
                                 {"type", describe(DeclaredType(port).get())},
                                 {"has_default", bool(port.initial)}});
  return array;
}

json::Value describe(const std::map<std::string, int64_t> &numbers) {
  json::Object object;
  for (const auto &[name, number] : numbers)
    object[jsonText(name)] = number;
  return object;
}

const char *elementName(ElementType type) { return rt::elementInfo(int64_t(type)).name; }

json::Value describeWeights(mlir::ModuleOp module) {
  std::map<std::string, int64_t> elements;
  int64_t bytes = 0;
  module.walk([&](core::ConstantOp constant) {
    int64_t count = typeOf(constant).getStaticSize().value_or(0);
    elements[elementName(elementOf(constant))] += count;
    bytes += llvm::divideCeilSigned(count * bitWidth(elementOf(constant)), 8);
  });
  return json::Object{{"elements", describe(elements)}, {"bytes", bytes}};
}

/// Spells dimensions with the names that the model gives to those of its inputs.
class DimNames {
public:
  DimNames(mlir::func::FuncOp main, const Signature &signature) {
    llvm::StringMap<Dim> symbols;
    for (auto [type, port] : llvm::zip(main.getArgumentTypes(), signature.inputs)) {
      auto tensor = llvm::dyn_cast<core::TensorType>(type);
      if (!tensor || !tensor.hasRank() || !port.shape)
        continue;
      for (auto &&[axis, dim, declared] : llvm::enumerate(tensor.getShape(), *port.shape)) {
        bool isNamed = !declared.name.empty() && declared.name != "?";
        std::string name = isNamed ? declared.name : port.name + "[" + std::to_string(axis) + "]";
        if (!dim.isConstant())
          names[(firsts[dim] = symbols.try_emplace(name, dim).first->second).str()] = name;
      }
    }
  }

  /// "?" if it depends on more than the inputs' shapes.
  std::string spell(const Dim &dim) const {
    bool isKnown = true;
    dim.walk(
        [&](const Dim &part) { isKnown &= !part.atom()->isSymbol() || firsts.contains(part); });
    if (!isKnown)
      return "?";
    std::string rest =
        dim.substitute([&](const Dim &atom) {
             return firsts.contains(atom) ? std::optional(firsts.at(atom)) : std::nullopt;
           })
            .str();
    std::string text;
    for (std::smatch match; std::regex_search(rest, match, symbol); rest = match.suffix())
      text += match.prefix().str() + names.lookup(match.str());
    return text + rest;
  }

private:
  DimMap<Dim> firsts; ///< for each symbol, the first that has the same name
  llvm::StringMap<std::string> names;
  std::regex symbol{R"(\bs\d+)"};
};

template <typename T> T sound(llvm::Expected<T> part) {
  if (!part)
    throw Error("the library is damaged: " + llvm::toString(part.takeError()));
  return std::move(*part);
}

json::Object descriptionIn(llvm::MemoryBufferRef file) {
  std::unique_ptr<object::ObjectFile> elf = sound(object::ObjectFile::createObjectFile(file));
  for (const object::SectionRef &section : elf->sections()) {
    if (sound(section.getName()) != descriptionSection)
      continue;
    json::Value value = sound(json::parse(sound(section.getContents()).split('\0').first));
    if (json::Object *description = value.getAsObject())
      return std::move(*description);
  }
  throw Error("this library was not compiled by Nicolo");
}

} // namespace

json::Object describeSignature(const Signature &signature) {
  json::Object properties;
  for (const auto &[key, value] : signature.metadata)
    properties[jsonText(key)] = jsonText(value);
  json::Object metadata{{"producer_name", jsonText(signature.producerName)},
                        {"graph_name", jsonText(signature.graphName)},
                        {"domain", jsonText(signature.domain)},
                        {"description", jsonText(signature.description)},
                        {"graph_description", jsonText(signature.graphDescription)},
                        {"version", signature.modelVersion},
                        {"custom_metadata_map", std::move(properties)}};
  return json::Object{{"inputs", describe(signature.inputs)},
                      {"outputs", describe(signature.outputs)},
                      {"frozen", describe(signature.overridable)},
                      {"metadata", std::move(metadata)}};
}

json::Object describeModel(StringRef model, mlir::ModuleOp imported) {
  onnx::Outline outline = onnx::readOutline(model);
  json::Object description = describeSignature(onnx::readSignature(imported));
  description["ir_version"] = outline.irVersion;
  description["opsets"] = describe(outline.opsets);
  description["operators"] = describe(outline.operatorCounts);
  description["weights"] = describeWeights(imported);
  return description;
}

std::vector<std::string> describeOutputTypes(mlir::ModuleOp inferred) {
  auto main = inferred.lookupSymbol<mlir::func::FuncOp>("main");
  DimNames names(main, onnx::readSignature(inferred));
  std::vector<std::string> types;
  for (mlir::Type type : main.getResultTypes()) {
    std::string &text = types.emplace_back();
    if (auto tensor = llvm::dyn_cast<core::TensorType>(type); tensor && tensor.hasRank()) {
      auto dims =
          llvm::map_range(tensor.getShape(), [&](const Dim &dim) { return names.spell(dim); });
      text =
          elementName(tensor.getElement()) + ("[" + llvm::join(llvm::to_vector(dims), ",") + "]");
    }
  }
  return types;
}

std::optional<json::Object> readDescription(StringRef path) {
  llvm::file_magic magic;
  if (!llvm::sys::fs::is_regular_file(path) || llvm::identify_magic(path, magic) ||
      (magic != llvm::file_magic::elf_shared_object && magic != llvm::file_magic::archive))
    return std::nullopt;
  auto file = sound(object::createBinary(path));
  auto *archive = llvm::dyn_cast<object::Archive>(file.getBinary());
  if (!archive)
    return descriptionIn(file.getBinary()->getMemoryBufferRef());
  llvm::Error error = llvm::Error::success();
  object::Archive::child_iterator first = archive->child_begin(error);
  if (llvm::errorToBool(std::move(error)) || first == archive->child_end())
    throw Error("the archive is empty or damaged");
  // LLVM takes a member's size on trust.
  llvm::MemoryBufferRef member = sound(first->getMemoryBufferRef());
  if (member.getBufferEnd() > archive->getData().end())
    throw Error("the library is damaged: it is cut short");
  return descriptionIn(member);
}

} // namespace nicolo
