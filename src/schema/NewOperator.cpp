// Parses the signature in an entry's `func`, which is a subset of PyTorch's schema language.
#include "schema/NewOperator.h"

#include "schema/Forms.h"
#include "schema/Scanner.h"
#include "schema/Schemas.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringSet.h"

using llvm::StringRef;

namespace nicolo::schema {
namespace {

/// Every tensor type, as "tensor(float)". The set outlives all operators.
const std::set<std::string> &tensorTypes() {
  static const std::set<std::string> types = [] {
    std::set<std::string> all;
    for (int code = 1; code <= proto::TensorProto::DataType_MAX; ++code)
      all.insert("tensor(" + StringRef(proto::TensorProto::DataType_Name(code)).lower() + ")");
    return all;
  }();
  return types;
}

class SignatureParser : Scanner {
public:
  explicit SignatureParser(const ManifestEntry &entry)
      : Scanner(entry.signature, entry.where + ": in the signature") {
    auto [domain, name] = StringRef(entry.canonicalName).rsplit("::");
    op.domain = domain.empty() ? StringRef(defaultDomain) : domain;
    op.name = name.split('.').first; // without an overload's name, such as .out
    op.version = entry.opsets.first;
  }

  Operator parse() {
    upTo("(");
    list(")", [&] { argument(); });
    expect("->");
    if (accept("("))
      list(")", [&] { result(); });
    else
      result();
    expectEnd();

    auto isPlain = [](const Parameter &parameter) { return parameter.typeVariable == "T"; };
    if (op.outputs.empty())
      fail("an operator needs a result");
    if (llvm::any_of(op.outputs, isPlain) && llvm::none_of(op.inputs, isPlain))
      fail("no input gives the result its type; state it, as in Tensor<float>");
    return op;
  }

private:
  void argument() {
    if (accept("*"))
      return;
    StringRef type = word();
    if (type != "Tensor")
      return attribute(type);
    // ExecuTorch lists the results among the arguments too, as Tensor(a!).
    if (skipAlias())
      name();
    else
      tensor(op.inputs);
  }

  void result() {
    expect("Tensor");
    skipAlias();
    tensor(op.outputs);
  }

  bool skipAlias() { return accept("(") && upTo(")").contains('!'); }

  StringRef name() {
    StringRef text = word();
    if (text.empty())
      expected("a name");
    if (!names.insert(text).second)
      fail("'" + text + "' is declared twice");
    return text;
  }

  void tensor(std::vector<Parameter> &parameters) {
    if (!parameters.empty() && parameters.back().arity == Arity::Variadic)
      fail("only the last input or result can be a Tensor[]");
    Parameter parameter{"", "", "", Arity::Single, 1, "T", llvm::join(tensorTypes(), " ")};
    if (accept("<")) {
      StringRef element = upTo(">").trim();
      auto type = tensorTypes().find(("tensor(" + element + ")").str());
      if (type == tensorTypes().end())
        fail("'" + element + "' is not one of ONNX's element types, such as float or int64");
      parameter.types = *type;
      parameter.typeVariable = *type;
    }
    if (accept("[]"))
      parameter.arity = Arity::Variadic;
    else if (accept("?"))
      parameter.arity = Arity::Optional;
    parameter.name = &parameters == &op.inputs ? name() : word();
    if (parameter.name.empty())
      parameter.name = "result";
    if (parameter.arity == Arity::Optional && accept("="))
      expect("None");
    parameters.push_back(parameter);
  }

  void attribute(StringRef element) {
    std::string type = (element == "bool" ? "int" : element).str() + (accept("[]") ? "[]" : "");
    auto kinds = llvm::enum_seq(AttributeKind::Int, AttributeKind::Type,
                                llvm::force_iteration_on_noniterable_enum);
    auto kind = llvm::find_if(kinds, [&](AttributeKind each) { return nameOf(each) == type; });
    if (kind == kinds.end())
      fail("'" + type + "' is not Tensor, Constant, or int, float, str or a list of those");

    bool required = !accept("?");
    StringRef text = name();
    Attribute::Default value;
    if (accept("=")) {
      required = false;
      if (!accept("None"))
        value = defaultOf(*kind);
    }
    op.attributes.push_back({text, text.str(), "", *kind, required, value});
  }

  Attribute::Default defaultOf(AttributeKind kind) {
    switch (kind) {
    case AttributeKind::Int: return integer();
    case AttributeKind::Float: return real();
    case AttributeKind::String: return string();
    case AttributeKind::Ints: return listOf(&SignatureParser::integer);
    case AttributeKind::Floats: return listOf(&SignatureParser::real);
    case AttributeKind::Strings: return listOf(&SignatureParser::string);
    default: fail("a Constant cannot have a default");
    }
  }

  int64_t integer() {
    StringRef text = word("-.");
    int64_t value = text == "True";
    if (text != "True" && text != "False" && text.getAsInteger(10, value))
      fail("the default '" + text + "' is not an integer");
    return value;
  }

  float real() {
    StringRef text = word("+-.");
    float value = 0;
    if (text.empty() || !llvm::to_float(text, value))
      fail("the default '" + text + "' is not a number");
    return value;
  }

  std::string string() {
    for (StringRef quote : {"\"", "'"})
      if (accept(quote))
        return upTo(quote).str();
    expected("a string in quotes");
  }

  template <typename T> std::vector<T> listOf(T (SignatureParser::*item)()) {
    std::vector<T> values;
    expect("[");
    list("]", [&] { values.push_back((this->*item)()); });
    return values;
  }

  Operator op{};
  llvm::StringSet<> names;
};

} // namespace

Operator parseSignature(const ManifestEntry &entry) { return SignatureParser(entry).parse(); }

} // namespace nicolo::schema
