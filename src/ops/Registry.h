// The kernel registry, generated from the manifests: the only way that a node finds its kernel.
#pragma once

#include "mlir/IR/Operation.h"

namespace nicolo {

class Builder;
class CustomKernels;
class Results;

struct Kernel {
  llvm::StringRef name;
  /// Null for `function_body`: the operator's ONNX function body is expanded instead.
  Results (*lower)(Builder &, mlir::Operation *);
  /// The manifest that binds it: "portable", "tuned" or "custom".
  llvm::StringRef provider;
};

/// Tuned falls back on the portable kernels.
enum class Provider : uint8_t { Tuned, Portable };

class Registry {
public:
  /// A manifest's entry.
  struct Entry {
    llvm::StringRef opName;
    /// The schema versions that it serves, both included.
    int firstVersion, lastVersion;
    /// The types of the first operand that it serves, as ONNX spells them; empty for all.
    llvm::StringRef types;
    Kernel kernel;

    bool fits(mlir::TypeRange operandTypes) const;
  };

  /// A kernel that lowering has used for an operator.
  struct Selection {
    std::string op;
    Kernel kernel;
  };

  explicit Registry(Provider provider, CustomKernels *custom = nullptr);

  /// The provider's entries, in the order in which they are tried.
  static llvm::ArrayRef<Entry> builtIn(Provider provider);

  /// The built-in kernel of the first entry that fits the op's version and these types, or null.
  const Kernel *find(mlir::Operation *op, mlir::TypeRange operandTypes) const;

  /// Whether a built-in kernel serves the op's version, for some type.
  bool supports(mlir::Operation *op) const;

  void noteUse(mlir::Operation *op, const Kernel &kernel) const;

  Provider provider;
  /// The user's kernels, which come first. May be null.
  CustomKernels *custom;
  /// If set, `noteUse` adds to it.
  std::vector<Selection> *selections = nullptr;

private:
  std::vector<Entry> entries;
};

} // namespace nicolo
