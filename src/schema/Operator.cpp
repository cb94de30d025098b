// Turns an ONNX schema into the description that the generator and the importer share.
#include "schema/Operator.h"

#include "core/Error.h"
#include "schema/Schemas.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

#include <set>

using llvm::StringRef;

namespace nicolo::schema {
namespace {

/// Hands out names whose accessors are distinct within one op.
class Identifiers {
public:
  std::string claim(StringRef name, StringRef suffix) {
    bool fresh = accessors.insert(llvm::convertToCamelFromSnakeCase(name, true)).second;
    return fresh ? name.str() : (name + suffix).str();
  }

private:
  llvm::StringSet<> accessors{"Attributes", "Context", "Loc",     "Operands", "Operation",
                              "Properties", "Regions", "Results", "Result",   "Type"};
};

using Formals = const std::vector<proto::OpSchema::FormalParameter> &(proto::OpSchema::*)() const;

Arity arityOf(const proto::OpSchema::FormalParameter &formal) {
  switch (formal.GetOption()) {
  case proto::OpSchema::Optional: return Arity::Optional;
  case proto::OpSchema::Variadic: return Arity::Variadic;
  default: return Arity::Single;
  }
}

std::vector<Parameter> describeParameters(const proto::OpSchema &schema, Formals formals,
                                          Identifiers &identifiers) {
  std::vector<Parameter> parameters;
  for (auto [index, formal] : llvm::enumerate((schema.*formals)())) {
    std::set<StringRef> types;
    for (const proto::OpSchema *form = &schema; form;
         form = findSchema(form->domain(), form->Name(), form->since_version() - 1)) {
      const auto &older = (form->*formals)();
      if (index < older.size() && older[index].GetTypeStr() == formal.GetTypeStr())
        for (const std::string *type : older[index].GetTypes())
          types.insert(*type);
    }
    parameters.push_back({formal.GetName(), identifiers.claim(formal.GetName(), "_result"),
                          formal.GetDescription(), arityOf(formal), unsigned(formal.GetMinArity()),
                          formal.GetIsHomogeneous() ? StringRef(formal.GetTypeStr()) : "",
                          llvm::join(types, " ")});
  }
  return parameters;
}

AttributeKind kindOf(const proto::OpSchema::Attribute &attribute) {
  switch (attribute.type) {
  case proto::AttributeProto::INT: return AttributeKind::Int;
  case proto::AttributeProto::FLOAT: return AttributeKind::Float;
  case proto::AttributeProto::STRING: return AttributeKind::String;
  case proto::AttributeProto::INTS: return AttributeKind::Ints;
  case proto::AttributeProto::FLOATS: return AttributeKind::Floats;
  case proto::AttributeProto::STRINGS: return AttributeKind::Strings;
  case proto::AttributeProto::TENSOR:
  case proto::AttributeProto::SPARSE_TENSOR: return AttributeKind::Tensor;
  case proto::AttributeProto::TYPE_PROTO: return AttributeKind::Type;
  case proto::AttributeProto::GRAPH: return AttributeKind::Graph;
  default:
    throw Error("attribute '" + attribute.name + "' is of a kind that the dialect cannot hold");
  }
}

Attribute::Default defaultOf(const proto::AttributeProto &value) {
  switch (value.type()) {
  case proto::AttributeProto::INT: return value.i();
  case proto::AttributeProto::FLOAT: return value.f();
  case proto::AttributeProto::STRING: return value.s();
  case proto::AttributeProto::INTS:
    return std::vector<int64_t>(value.ints().begin(), value.ints().end());
  case proto::AttributeProto::FLOATS:
    return std::vector<float>(value.floats().begin(), value.floats().end());
  case proto::AttributeProto::STRINGS:
    return std::vector<std::string>(value.strings().begin(), value.strings().end());
  default: return {};
  }
}

} // namespace

std::string Operator::canonicalName() const { return (domain + "::" + name).str(); }

std::string Operator::mnemonic() const {
  return domain == defaultDomain ? name.str() : (domain.rsplit('.').second + "." + name).str();
}

std::string Operator::className() const {
  // Vendors reuse the standard's names: com.microsoft::Gelu is MicrosoftGeluOp.
  StringRef vendor = domain.starts_with(defaultDomain) ? "" : domain.rsplit('.').second;
  return llvm::convertToCamelFromSnakeCase(vendor, true) + name.str() + "Op";
}

bool Operator::hasOperandSegments() const {
  return llvm::count_if(inputs, [](const Parameter &p) { return p.arity != Arity::Single; }) > 1;
}

std::optional<Operator> describeOperator(StringRef domain, StringRef name, int version) {
  const proto::OpSchema *schema = findSchema(domain, name, version);
  if (!schema || schema->since_version() != version)
    return std::nullopt;

  Operator result;
  result.domain = schema->domain().empty() ? StringRef(defaultDomain) : schema->domain();
  result.name = schema->Name();
  result.version = version;
  result.description = schema->doc();
  result.hasFunctionBody = schema->HasFunction() || schema->HasContextDependentFunction();

  Identifiers identifiers;
  result.inputs = describeParameters(*schema, &proto::OpSchema::inputs, identifiers);
  for (const auto &[key, attribute] : schema->attributes()) {
    AttributeKind kind = kindOf(attribute);
    (kind == AttributeKind::Graph ? result.graphs : result.attributes)
        .push_back({attribute.name, identifiers.claim(attribute.name, "_value"),
                    attribute.description, kind, attribute.required,
                    defaultOf(attribute.default_value)});
  }
  result.outputs = describeParameters(*schema, &proto::OpSchema::outputs, identifiers);

  llvm::sort(result.attributes, [](auto &a, auto &b) { return a.name < b.name; });
  // Descending, so that then_branch comes before else_branch.
  llvm::sort(result.graphs, [](auto &a, auto &b) { return a.name > b.name; });
  return result;
}

std::string displayName(StringRef domain, StringRef name) {
  return domain.empty() || domain == defaultDomain ? name.str() : (domain + "::" + name).str();
}

} // namespace nicolo::schema
