// The user's manifests: kernels in C or ONNX, for new operators or in place of built-in ones.
#pragma once

#include "ops/Registry.h"
#include "schema/Manifest.h"

#include "llvm/Support/StringSaver.h"

#include <deque>

namespace nicolo {

namespace onnx {
class FunctionFile;
} // namespace onnx

struct CustomKernel {
  schema::ManifestEntry entry;
  /// From the ledger, or from the entry's signature.
  schema::Operator op;
  Registry::Entry binding;
  /// The object files and archives of a C function.
  std::vector<std::string> objects;
  /// For each output of a C function, the expressions that make up its shape.
  std::vector<std::vector<std::string>> shapes;
  /// The file of an ONNX function.
  std::shared_ptr<onnx::FunctionFile> functions;
  /// Set within its own ONNX function, where the operator means the next kernel in line.
  bool isExpanding = false;

  /// Whether the entry only picks one of the built-in kernels.
  bool isBuiltIn() const { return objects.empty() && !functions; }
};

class CustomKernels {
public:
  /// Merges the manifests, of which an earlier overrides a later, and checks every entry.
  explicit CustomKernels(llvm::ArrayRef<std::string> manifests);

  const std::deque<CustomKernel> &kernels() const { return loaded; }
  /// The absolute paths of the manifests, and of all files that they name.
  const std::vector<std::string> &files() const { return read; }

  /// The first entry that fits the node, or null. Without types, it fits for some type.
  CustomKernel *find(mlir::Operation *op, std::optional<mlir::TypeRange> operandTypes = {});

  /// The object files and archives of the C functions among `selections`.
  std::vector<std::string> objectsOf(llvm::ArrayRef<Registry::Selection> selections) const;

private:
  void load(CustomKernel &kernel, const schema::Ledger &ledger);
  std::string addFile(const llvm::Twine &path);

  std::deque<CustomKernel> loaded;
  std::vector<std::string> read;
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver texts{memory};
};

/// These need no kernel: the importer turns them into constants, or into other operators.
inline constexpr llvm::StringRef rewrittenOnImport[] = {"ai.onnx::Constant", "ai.onnx::Scatter",
                                                        "ai.onnx::Upsample"};

/// The operators of the dialect.
schema::Ledger linkedLedger();

/// The registry's entries for `provider`, as the manifest that they came from would have them.
schema::Manifest builtInManifest(llvm::StringRef provider, const schema::Ledger &ledger);

/// One line of YAML that would supply the operator of `op`, for these types if any are given.
std::string suggestEntry(mlir::Operation *op, mlir::TypeRange operandTypes = {});

} // namespace nicolo
