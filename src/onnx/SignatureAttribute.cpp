// Keeps a model's Signature in a dictionary attribute, so that it prints and parses with the IR.
#include "core/Error.h"
#include "onnx/Import.h"

using namespace mlir;

namespace nicolo::onnx {
namespace {

constexpr StringLiteral signatureAttribute = "onnx.signature";

constexpr std::pair<StringLiteral, std::string Signature::*> textFields[] = {
    {"producer", &Signature::producerName},
    {"graph", &Signature::graphName},
    {"graph_description", &Signature::graphDescription},
    {"domain", &Signature::domain},
    {"description", &Signature::description},
};

constexpr std::pair<StringLiteral, std::vector<Signature::Port> Signature::*> portFields[] = {
    {"inputs", &Signature::inputs},
    {"outputs", &Signature::outputs},
    {"overridable", &Signature::overridable},
};

/// The attribute may have been written by hand.
template <typename T> T expect(Attribute attribute) {
  if (!isa_and_present<T>(attribute))
    throw Error("@main has no well-formed " + signatureAttribute + " attribute");
  return cast<T>(attribute);
}

ArrayRef<Attribute> listOrNothing(Attribute attribute) {
  return attribute ? expect<ArrayAttr>(attribute).getValue() : ArrayRef<Attribute>();
}

Attribute writePort(Builder &builder, const Signature::Port &port) {
  NamedAttrList fields;
  fields.set("name", builder.getStringAttr(port.name));
  fields.set("type", TypeAttr::get(port.type));
  if (port.initial)
    fields.set("initial", port.initial);
  if (port.shape) {
    SmallVector<Attribute> dims;
    for (const Signature::Dimension &dim : *port.shape)
      dims.push_back(dim.size ? Attribute(builder.getI64IntegerAttr(*dim.size))
                              : builder.getStringAttr(dim.name));
    fields.set("shape", builder.getArrayAttr(dims));
  }
  return builder.getDictionaryAttr(fields);
}

Signature::Port readPort(DictionaryAttr fields) {
  Signature::Port port{expect<StringAttr>(fields.get("name")).str(),
                       expect<TypeAttr>(fields.get("type")).getValue(), std::nullopt,
                       fields.get("initial")};
  if (fields.contains("shape"))
    port.shape.emplace();
  for (Attribute dim : listOrNothing(fields.get("shape"))) {
    if (auto size = dyn_cast<IntegerAttr>(dim))
      port.shape->push_back({size.getInt(), ""});
    else
      port.shape->push_back({std::nullopt, expect<StringAttr>(dim).str()});
  }
  return port;
}

} // namespace

void writeSignature(ModuleOp module, const Signature &signature) {
  Builder builder(module);
  NamedAttrList fields;
  auto setList = [&](StringRef name, const auto &items, auto write) {
    if (!items.empty())
      fields.set(name, builder.getArrayAttr(llvm::map_to_vector(
                           items, [&](const auto &item) -> Attribute { return write(item); })));
  };
  for (auto [name, field] : textFields)
    if (!(signature.*field).empty())
      fields.set(name, builder.getStringAttr(signature.*field));
  for (auto [name, field] : portFields)
    setList(name, signature.*field, [&](const auto &port) { return writePort(builder, port); });
  if (signature.modelVersion)
    fields.set("version", builder.getI64IntegerAttr(signature.modelVersion));
  setList("metadata", signature.metadata,
          [&](const auto &entry) { return builder.getStrArrayAttr({entry.first, entry.second}); });
  setList("data_files", signature.dataFiles,
          [&](const std::string &file) { return builder.getStringAttr(file); });
  module.lookupSymbol("main")->setAttr(signatureAttribute, builder.getDictionaryAttr(fields));
}

Signature readSignature(ModuleOp module) {
  Operation *main = module.lookupSymbol("main");
  auto fields = expect<DictionaryAttr>(main ? main->getAttr(signatureAttribute) : nullptr);
  Signature signature;
  for (auto [name, field] : textFields)
    if (Attribute text = fields.get(name))
      signature.*field = expect<StringAttr>(text).str();
  for (auto [name, field] : portFields)
    for (Attribute port : listOrNothing(fields.get(name)))
      (signature.*field).push_back(readPort(expect<DictionaryAttr>(port)));
  if (Attribute version = fields.get("version"))
    signature.modelVersion = expect<IntegerAttr>(version).getInt();
  for (Attribute entry : listOrNothing(fields.get("metadata"))) {
    ArrayRef<Attribute> pair = listOrNothing(entry);
    auto text = [&](size_t i) { return expect<StringAttr>(i < pair.size() ? pair[i] : nullptr); };
    signature.metadata.emplace_back(text(0).str(), text(1).str());
  }
  for (Attribute file : listOrNothing(fields.get("data_files")))
    signature.dataFiles.push_back(expect<StringAttr>(file).str());
  return signature;
}

} // namespace nicolo::onnx
