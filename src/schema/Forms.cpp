// The forms that an operator has had, and how each is spelled for readers.
#include "schema/Forms.h"

#include "schema/Schemas.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <charconv>

namespace nicolo::schema {
namespace {

struct Spelling {
  std::string operator()(std::monostate) const { return ""; }
  std::string operator()(int64_t value) const { return std::to_string(value); }
  std::string operator()(const std::string &value) const { return '"' + value + '"'; }

  std::string operator()(float value) const {
    char digits[32];
    return {digits, std::to_chars(digits, std::end(digits), value).ptr};
  }

  template <typename T> std::string operator()(const std::vector<T> &values) const {
    return "[" + llvm::join(llvm::map_to_vector(values, *this), ", ") + "]";
  }
};

} // namespace

std::vector<int> versionsOf(const Operator &op) {
  std::vector<int> versions;
  for (int opset = op.version; auto *schema = findSchema(op.domain, op.name, opset);
       opset = schema->since_version() - 1)
    versions.push_back(schema->since_version());
  return versions;
}

Constraints constraintsOf(const Operator &op) {
  Constraints constraints;
  if (const proto::OpSchema *schema = findSchema(op.domain, op.name, op.version)) {
    for (const auto &formal :
         llvm::concat<const proto::OpSchema::FormalParameter>(schema->inputs(), schema->outputs()))
      if (!llvm::StringRef(formal.GetTypeStr()).contains('('))
        for (const std::string *type : formal.GetTypes())
          constraints[formal.GetTypeStr()].insert(*type);
    return constraints;
  }
  for (const Parameter &parameter : llvm::concat<const Parameter>(op.inputs, op.outputs))
    if (!parameter.typeVariable.contains('('))
      for (llvm::StringRef type : llvm::split(parameter.types, ' '))
        constraints[parameter.typeVariable.str()].insert(type.str());
  return constraints;
}

std::string constraintName(const Operator &op, const Parameter &parameter) {
  if (!parameter.typeVariable.empty())
    return parameter.typeVariable.str();
  // Only a variadic parameter of mixed types has no variable, and it is the last.
  const proto::OpSchema *schema = findSchema(op.domain, op.name, op.version);
  bool isInput = !op.inputs.empty() && &parameter == &op.inputs.back();
  return (isInput ? schema->inputs() : schema->outputs()).back().GetTypeStr();
}

llvm::StringRef nameOf(AttributeKind kind) {
  constexpr llvm::StringLiteral names[] = {"int",   "float",    "str",  "int[]", "float[]",
                                           "str[]", "Constant", "Type", "Graph"};
  return names[static_cast<size_t>(kind)];
}

std::string spellDefault(const Attribute &attribute) {
  return std::visit(Spelling(), attribute.defaultValue);
}

} // namespace nicolo::schema
