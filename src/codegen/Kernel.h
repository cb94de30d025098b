// One fused group as a function that runs a range of tasks.
#pragma once

#include "codegen/Target.h"
#include "core/Ops.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringSet.h"

#include <deque>
#include <map>

namespace nicolo {

/// How to call a kernel. Its arguments are 8 bytes each: the context, the result's memory, each
/// input's memory, and the value of each symbol.
struct Launch {
  std::string name;
  Dims symbols;
  Dim tasks = 1;
  Dim nanoseconds; ///< a rough estimate for one thread
  Dim scratchBytes;
  llvm::StringRef kind = "loops"; ///< for profiles
  Dim operations;                 ///< the arithmetic that it does, for profiles
};

/// The kernels of one library. Each function is in a module of its own, so that they compile in
/// parallel, and equal groups share one.
class KernelSet {
public:
  explicit KernelSet(const Target &target) : target(target) {}

  const Launch &add(core::GroupOp group);
  /// The module for the function `name`, or null if it has been asked for before.
  mlir::ModuleOp newModule(mlir::MLIRContext *context, llvm::StringRef name);

  const Target &target;
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> modules;

private:
  /// By fingerprint, the first such group's launch and its symbols.
  std::map<std::vector<const void *>, std::pair<Launch, Dims>> launches;
  std::deque<Launch> renamings;
  llvm::StringSet<> names;
};

} // namespace nicolo
