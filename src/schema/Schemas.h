// Access to the operator schemas: ONNX's own, and those that Nicolo adds.
#pragma once

#include "llvm/ADT/StringRef.h"

#include "onnx/defs/schema.h"

#include <optional>

namespace nicolo {
/// ONNX's library, whose own name `nicolo::onnx` hides.
namespace proto = ::onnx;
} // namespace nicolo

namespace nicolo::schema {

/// The schema that a model which imports `opset` of `domain` means by `name`, or null.
const proto::OpSchema *findSchema(llvm::StringRef domain, llvm::StringRef name, int opset);

/// The newest opset of `domain`, if the domain is known.
std::optional<int> newestOpset(llvm::StringRef domain);

/// Adds the operators that published models use but the standard lacks. The functions above call
/// it once.
void registerExtraSchemas();

} // namespace nicolo::schema
