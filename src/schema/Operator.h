// One version of an operator, as the generator and the importer both see it.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace nicolo::schema {

/// The domain that models also spell as the empty string.
inline constexpr llvm::StringLiteral defaultDomain = "ai.onnx";

enum class Arity { Single, Optional, Variadic };

/// An input or an output.
struct Parameter {
  llvm::StringRef name;
  /// The name in the dialect, which differs only where an accessor would clash.
  std::string identifier;
  llvm::StringRef description;
  Arity arity;
  /// The least number of values, for a variadic parameter.
  unsigned minimum;
  /// Parameters with the same non-empty variable have the same type.
  llvm::StringRef typeVariable;
  /// ONNX's spellings ("tensor(float)") between spaces. Types that only older versions allowed are
  /// included, since their nodes become this op too.
  std::string types;
};

enum class AttributeKind { Int, Float, String, Ints, Floats, Strings, Tensor, Type, Graph };

struct Attribute {
  using Default = std::variant<std::monostate, int64_t, float, std::string, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>>;

  llvm::StringRef name;
  /// The name in the dialect, which differs only where an accessor would clash.
  std::string identifier;
  llvm::StringRef description;
  AttributeKind kind;
  bool required;
  Default defaultValue;
};

struct Operator {
  llvm::StringRef domain;
  llvm::StringRef name;
  int version;
  llvm::StringRef description;
  bool hasFunctionBody;
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  /// All but the graphs.
  std::vector<Attribute> attributes;
  /// In the order of the op's regions.
  std::vector<Attribute> graphs;

  /// "ai.onnx.ml::Scaler"
  std::string canonicalName() const;
  /// "ml.Scaler"
  std::string mnemonic() const;
  /// "ScalerOp"
  std::string className() const;
  /// Whether the op needs an attribute to say which operands belong to which input.
  bool hasOperandSegments() const;
};

/// Describes the schema that was introduced in exactly `version`, if there is one.
std::optional<Operator> describeOperator(llvm::StringRef domain, llvm::StringRef name, int version);

/// The name for messages and manifests: "Relu", "ai.onnx.ml::Scaler".
std::string displayName(llvm::StringRef domain, llvm::StringRef name);

} // namespace nicolo::schema
