// Access to the operator schemas: ONNX's own, and those that Nicolo adds.
#include "schema/Schemas.h"

#include "schema/Operator.h"

#include <mutex>

namespace nicolo::schema {

/// The key of `domain` in ONNX's registry, which is complete once this returns.
static std::string registryKey(llvm::StringRef domain) {
  static std::once_flag registered;
  std::call_once(registered, registerExtraSchemas);
  return domain == defaultDomain ? "" : domain.str();
}

const proto::OpSchema *findSchema(llvm::StringRef domain, llvm::StringRef name, int opset) {
  return proto::OpSchemaRegistry::Schema(name.str(), opset, registryKey(domain));
}

std::optional<int> newestOpset(llvm::StringRef domain) {
  std::string key = registryKey(domain);
  const auto &ranges = proto::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  auto range = ranges.find(key);
  return range == ranges.end() ? std::nullopt : std::optional(range->second.second);
}

} // namespace nicolo::schema
