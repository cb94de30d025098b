// Turns a compact declaration into an ONNX schema.
#include "schema/Declaration.h"

#include "core/Error.h"
#include "schema/Schemas.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using llvm::StringRef;

namespace nicolo::schema {

using proto::AttributeProto;
using proto::OpSchema;

static llvm::SmallVector<StringRef> entries(StringRef list) {
  llvm::SmallVector<StringRef> words;
  llvm::SplitString(list, words);
  return words;
}

static std::string tensorOf(StringRef element) { return ("tensor(" + element + ")").str(); }

static OpSchema::FormalParameter readParameter(StringRef entry) {
  OpSchema::FormalParameterOption option = OpSchema::Single;
  if (entry.consume_back("?"))
    option = OpSchema::Optional;
  else if (entry.consume_back("*"))
    option = OpSchema::Variadic;
  auto [name, type] = entry.split(':');
  return OpSchema::FormalParameter(name.str(), "",
                                   llvm::isUpper(type.front()) ? type.str() : tensorOf(type),
                                   option, option != OpSchema::Variadic);
}

static OpSchema::Attribute readAttribute(StringRef entry) {
  bool required = entry.consume_back("!");
  auto [head, text] = entry.split('=');
  auto [name, kind] = head.split(':');
  AttributeProto::AttributeType type = AttributeProto::UNDEFINED;
  if (!AttributeProto::AttributeType_Parse(kind.upper(), &type))
    throw Error("attribute '" + name + "' is of the unknown kind '" + kind + "'");
  if (text.empty())
    return {name.str(), "", type, required};

  AttributeProto value;
  value.set_name(name.str());
  value.set_type(type);
  if (type == AttributeProto::INT)
    value.set_i(std::stoll(text.str()));
  else if (type == AttributeProto::FLOAT)
    value.set_f(std::stof(text.str()));
  else
    value.set_s(text.str());
  return {name.str(), "", std::move(value)};
}

void declare(StringRef domain, const Declaration &declaration) {
  OpSchema schema;
  schema.SetName(declaration.name.str()).SetDomain(domain.str()).SinceVersion(1);
  schema.SetDoc(declaration.description.str());
  for (auto [position, entry] : llvm::enumerate(entries(declaration.inputs)))
    schema.Input(static_cast<int>(position), readParameter(entry));
  for (auto [position, entry] : llvm::enumerate(entries(declaration.outputs)))
    schema.Output(static_cast<int>(position), readParameter(entry));
  for (StringRef entry : entries(declaration.attributes))
    schema.Attr(readAttribute(entry));
  for (StringRef entry : entries(declaration.typeVariables)) {
    auto [name, elements] = entry.split('=');
    std::vector<std::string> types;
    llvm::transform(llvm::split(elements, ','), std::back_inserter(types), tensorOf);
    schema.TypeConstraint(name.str(), std::move(types), "");
  }
  proto::RegisterSchema(std::move(schema), /*opset_version_to_load=*/0,
                        /*fail_duplicate_schema=*/true, /*fail_with_exception=*/true);
}

} // namespace nicolo::schema
