// Writes the TableGen definitions of the onnx dialect, on the classes in onnx/Dialect.td.
#include "gen/Emitters.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <charconv>

using llvm::formatv;
using llvm::StringRef;

namespace nicolo::gen {
namespace {

using schema::AttributeKind;

/// A string literal that both TableGen and C++ read.
std::string quote(StringRef text) {
  std::string quoted = "\"";
  for (char c : text) {
    if (c == '"' || c == '\\')
      quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

/// Prose on one line, as a string literal.
std::string quoteProse(StringRef text) {
  llvm::SmallVector<StringRef> words;
  llvm::SplitString(text, words);
  return quote(llvm::join(words, " "));
}

/// A default value as a C++ expression.
struct Literal {
  std::string operator()(std::monostate) const { return ""; }
  std::string operator()(int64_t value) const { return std::to_string(value); }
  std::string operator()(const std::string &value) const { return quote(value); }

  /// The shortest digits that read back as the same float.
  std::string operator()(float value) const {
    char digits[32];
    char *end = std::to_chars(digits, std::end(digits), value, std::chars_format::scientific).ptr;
    return std::string(digits, end) + "f";
  }

  template <typename T> std::string operator()(const std::vector<T> &values) const {
    return "{" + llvm::join(llvm::map_to_vector(values, *this), ", ") + "}";
  }
};

StringRef attributeClass(AttributeKind kind) {
  switch (kind) {
  case AttributeKind::Int: return "OnnxInt";
  case AttributeKind::Float: return "OnnxFloat";
  case AttributeKind::String: return "OnnxString";
  case AttributeKind::Ints: return "DenseI64ArrayAttr";
  case AttributeKind::Floats: return "DenseF32ArrayAttr";
  case AttributeKind::Strings: return "OnnxStrings";
  case AttributeKind::Tensor: return "OnnxTensor";
  case AttributeKind::Type: return "TypeAttr";
  case AttributeKind::Graph: break;
  }
  llvm_unreachable("graphs are regions");
}

std::string declare(const schema::Attribute &attribute) {
  std::string constraint = attributeClass(attribute.kind).str();
  std::string value = std::visit(Literal(), attribute.defaultValue);
  if (!value.empty())
    constraint = formatv("DefaultValuedOptionalAttr<{0}, {1}>", constraint, quote(value));
  else if (!attribute.required)
    constraint = formatv("OptionalAttr<{0}>", constraint);
  return formatv("Arg<{0}, {1}>:${2}", constraint, quoteProse(attribute.description),
                 attribute.identifier);
}

/// `role` is Arg or Res, and `optional` is the class that wraps an optional one's type.
std::string declare(const schema::Parameter &parameter, StringRef role, StringRef optional) {
  std::string constraint = formatv("OnnxType<{0}>", quote(parameter.types));
  if (parameter.arity != schema::Arity::Single)
    constraint = formatv(
        "{0}<{1}>", parameter.arity == schema::Arity::Optional ? optional : "Variadic", constraint);
  return formatv("{0}<{1}, {2}>:${3}", role, constraint, quoteProse(parameter.description),
                 parameter.identifier);
}

void emitDag(StringRef field, StringRef head, llvm::ArrayRef<std::string> items,
             llvm::raw_ostream &out) {
  if (!items.empty())
    out << "  let " << field << " = (" << head << "\n    " << llvm::join(items, ",\n    ")
        << ");\n";
}

void emitOp(const schema::Operator &op, llvm::raw_ostream &out) {
  std::vector<std::string> arguments, results, regions;
  for (const schema::Parameter &input : op.inputs)
    arguments.push_back(declare(input, "Arg", "Optional"));
  for (const schema::Attribute &attribute : op.attributes)
    arguments.push_back(declare(attribute));
  for (const schema::Parameter &output : op.outputs)
    results.push_back(declare(output, "Res", "OnnxOrNone"));
  for (const schema::Attribute &graph : op.graphs)
    regions.push_back((graph.required ? "SizedRegion<1>:$" : "MaxSizedRegion<1>:$") +
                      graph.identifier);

  out << formatv("\ndef Onnx_{0} : OnnxOperator<\"{1}\", [{2}]> {{\n", op.className(),
                 op.mnemonic(), op.hasOperandSegments() ? "AttrSizedOperandSegments" : "");
  out << formatv("  let summary = \"{0}, version {1}\";\n", op.canonicalName(), op.version);
  // A code block ends at the first "}]", and has no escapes.
  out << "  let description = [{\n"
      << llvm::join(llvm::split(op.description.trim(), "}]"), "} ]") << "\n  }];\n";
  emitDag("arguments", "ins", arguments, out);
  emitDag("results", "outs", results, out);
  emitDag("regions", "region", regions, out);
  out << "}\n";
}

} // namespace

void emitDialect(const schema::Ledger &ledger, llvm::raw_ostream &out) {
  out << "include \"onnx/Dialect.td\"\n";
  for (const schema::Operator &op : llvm::make_second_range(ledger))
    emitOp(op, out);
}

} // namespace nicolo::gen
