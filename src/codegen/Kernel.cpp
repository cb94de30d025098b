// Picks the emitter for each group, and finds the groups that are equal.
#include "codegen/Kernel.h"

#include "codegen/Fingerprint.h"
#include "codegen/Kernels.h"
#include "core/Recurrence.h"

using namespace mlir;

namespace nicolo {

bool isArgument(const Dim &atom) {
  return atom.atom()->kind == AtomKind::Size || atom.atom()->kind == AtomKind::Value;
}

/// The launch of an equal group that has the symbols `to` in place of `from`.
static Launch renamed(Launch launch, ArrayRef<Dim> from, ArrayRef<Dim> to) {
  auto rename = [&](Dim &dim) {
    dim = dim.substitute([&](const Dim &atom) {
      const Dim *found = llvm::find(from, atom);
      return found == from.end() ? std::nullopt : std::optional(to[found - from.begin()]);
    });
  };
  llvm::for_each(launch.symbols, rename);
  for (Dim *dim : {&launch.tasks, &launch.nanoseconds, &launch.scratchBytes, &launch.operations})
    rename(*dim);
  return launch;
}

ModuleOp KernelSet::newModule(MLIRContext *context, StringRef name) {
  if (!names.insert(name).second)
    return {};
  return *modules.emplace_back(ModuleOp::create(UnknownLoc::get(context), name));
}

const Launch &KernelSet::add(core::GroupOp group) {
  if (std::optional<GeneralizedGroup> general = generalizeOffsets(group))
    return renamings.emplace_back(
        renamed(add(*general->group), general->symbols, general->offsets));
  Dims symbols;
  auto [entry, isNew] = launches.try_emplace(computeFingerprint(group, symbols));
  auto &[launch, firstSymbols] = entry->second;
  if (!isNew)
    return symbols == firstSymbols ? launch
                                   : renamings.emplace_back(renamed(launch, firstSymbols, symbols));
  firstSymbols = symbols;
  launch.name = "nicolo_group_" + std::to_string(launches.size());
  KernelEmitter emitter(newModule(group.getContext(), launch.name), group, *this, launch);
  auto products = llvm::to_vector(group.getBody().getOps<core::ProductOp>());
  if (group.getBody().front().getTerminator()->hasAttr(byRowsAttribute))
    emitStepKernel(emitter, products.empty() ? nullptr : products[0]);
  else if (auto filters = group.getBody().getOps<core::DepthwiseOp>(); !filters.empty())
    emitDepthwiseKernel(emitter, *filters.begin(), products.empty() ? nullptr : products[0]);
  else if (auto convolutions = group.getBody().getOps<core::WinogradOp>(); !convolutions.empty())
    emitWinogradKernel(emitter, *convolutions.begin());
  else if (products.size() == 2)
    emitAttentionKernel(emitter, products[0], products[1]);
  else if (products.size() == 1)
    emitProductKernel(emitter, products[0]);
  else
    emitLoopKernel(emitter);
  return launch;
}

} // namespace nicolo
