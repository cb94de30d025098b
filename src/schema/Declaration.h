// A compact way to write the schema of an operator.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace nicolo::schema {

/// The last four fields are lists, with spaces between the entries.
struct Declaration {
  llvm::StringRef name, description;
  /// `name:type`, then `?` if optional or `*` if variadic. The type is one of `typeVariables`, or
  /// an element type. The values of a variadic parameter may differ in type.
  llvm::StringRef inputs, outputs;
  /// `name:kind`, then `!` if required or `=default`. Only int, float and string take a default.
  llvm::StringRef attributes;
  /// `name=type,type`
  llvm::StringRef typeVariables;
};

/// Registers version 1 of the operator with ONNX.
void declare(llvm::StringRef domain, const Declaration &declaration);

} // namespace nicolo::schema
