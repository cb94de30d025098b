// Kernel manifests: ordered lists that bind operators to kernels.
//
//   - op: MatMul                # or ai.onnx.ml::Scaler, or `func:` with a new one's signature
//     opsets: [9, 13]           # optional: schema versions, also `13` or `13+`
//     types: [float, float16]   # optional: element types of the first input
//     kernels:
//       - kernel_name: matmul
#pragma once

#include "schema/Ledger.h"

#include "llvm/ADT/Twine.h"

#include <limits>
#include <memory>
#include <set>

namespace YAML {
class Node;
} // namespace YAML

namespace nicolo::schema {

class YamlFile;

/// The kernel name that stands for the operator's ONNX function body.
inline constexpr llvm::StringLiteral functionBodyKernel = "function_body";

/// Schema versions, both ends included.
struct OpsetRange {
  static constexpr int open = std::numeric_limits<int>::max();
  int first = 1;
  int last = open;

  bool contains(int64_t version) const { return first <= version && version <= last; }
  /// "13+", "[6, 12]" or "5"
  std::string str() const;
  auto operator<=>(const OpsetRange &) const = default;
};

struct ManifestEntry {
  /// With its domain: "ai.onnx::Relu".
  std::string canonicalName;
  /// The whole of `func`. Empty for a known operator.
  std::string signature;
  OpsetRange opsets;
  /// Empty when the entry serves every type.
  std::set<std::string> types;
  std::vector<std::string> kernels;
  /// File and line, for errors.
  std::string where;
  /// The entry as it was written, with all its keys. Null for one that is built in.
  std::shared_ptr<const YamlFile> file;
  std::shared_ptr<const YAML::Node> node;

  /// `types` as a Parameter spells them.
  std::string tensorTypes() const;
  [[noreturn]] void fail(const llvm::Twine &message) const;
};

/// The first entry that fits a node wins.
using Manifest = std::vector<ManifestEntry>;

Manifest readManifest(llvm::StringRef path, llvm::StringRef defaultNamespace = defaultDomain);

/// The entries of `primary`, then those of `fallback` that it does not override.
Manifest mergeManifests(const Manifest &primary, const Manifest &fallback);

/// The YAML of entries that were read from files, with a blank line between them.
std::string renderManifest(const Manifest &manifest);

/// Throws unless the entry's kernel and limits make sense for `op`.
void checkEntry(const ManifestEntry &entry, const Operator &op);

/// The known operator that `entry` binds, once the entry is checked.
const Operator &resolveEntry(const ManifestEntry &entry, const Ledger &ledger);

} // namespace nicolo::schema
