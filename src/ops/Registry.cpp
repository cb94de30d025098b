// The kernel registry, generated from the manifests: the only way that a node finds its kernel.
#include "ops/Registry.h"

#include "onnx/Ops.h"
#include "ops/Builder.h"
#include "ops/CustomKernels.h"

namespace nicolo {

template <typename Op, Results (*Definition)(Builder &, Op)>
static Results lowerAs(Builder &builder, mlir::Operation *op) {
  return Definition(builder, llvm::cast<Op>(op));
}

#include "ops/Registry.inc"

static bool serves(const Registry::Entry &entry, mlir::Operation *op) {
  if (entry.opName != op->getName().getStringRef())
    return false;
  int version = onnx::originalVersion(op);
  return entry.firstVersion <= version && version <= entry.lastVersion;
}

bool Registry::Entry::fits(mlir::TypeRange operandTypes) const {
  return types.empty() || (!operandTypes.empty() && onnx::fitsTypes(operandTypes.front(), types));
}

llvm::ArrayRef<Registry::Entry> Registry::builtIn(Provider provider) {
  return provider == Provider::Tuned ? llvm::ArrayRef(tunedEntries)
                                     : llvm::ArrayRef(portableEntries);
}

Registry::Registry(Provider provider, CustomKernels *custom) : provider(provider), custom(custom) {
  if (custom)
    for (const CustomKernel &kernel : custom->kernels())
      if (kernel.isBuiltIn())
        entries.push_back(kernel.binding);
  llvm::append_range(entries, builtIn(provider));
}

const Kernel *Registry::find(mlir::Operation *op, mlir::TypeRange operandTypes) const {
  for (const Entry &entry : entries)
    if (serves(entry, op) && entry.fits(operandTypes))
      return &entry.kernel;
  return nullptr;
}

bool Registry::supports(mlir::Operation *op) const {
  return llvm::any_of(entries, [&](const Entry &entry) { return serves(entry, op); });
}

void Registry::noteUse(mlir::Operation *op, const Kernel &kernel) const {
  if (selections)
    selections->push_back({onnx::operatorName(op), kernel});
}

} // namespace nicolo
