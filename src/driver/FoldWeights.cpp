// Runs constant groups under LLVM's JIT.
#include "driver/FoldWeights.h"

#include "codegen/Kernel.h"
#include "codegen/MemoryPlan.h"
#include "core/Access.h"
#include "core/Error.h"
#include "driver/Backend.h"
#include "driver/Embedded.h"
#include "passes/Fusion.h"
#include "passes/Passes.h"

#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/Memory.h"
#include "llvm/Support/Parallel.h"

#include <atomic>
#include <sys/mman.h>

using namespace mlir;

namespace nicolo {
namespace {

template <typename T> T unwrap(llvm::Expected<T> value) {
  if (!value)
    throw Error("cannot fold constants: " + toString(value.takeError()));
  return std::move(*value);
}

/// A kernel's context is a flag here. A group that reports a bad index is left to do so at run
/// time.
void report(std::atomic<bool> *failed) { *failed = true; }

class Jit {
public:
  Jit(KernelSet &kernels, const MachineSpec &host) {
    std::vector<std::string> objects = compileModules(kernels.modules, host);
    jit = unwrap(
        llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create());
    llvm::cantFail(jit->getMainJITDylib().define(llvm::orc::absoluteSymbols(
        {{jit->mangleAndIntern("nicolo_rt_report"),
          llvm::orc::ExecutorSymbolDef::fromPtr(report, llvm::JITSymbolFlags::Callable)}})));
    // The runtime converts half floats where the CPU cannot. An old libgcc_s does not.
    StringRef runtime = embeddedFilesFor(llvm::Triple(host.triple)).runtime;
    llvm::cantFail(jit->linkStaticLibraryInto(
        jit->getMainJITDylib(),
        llvm::MemoryBuffer::getMemBuffer(runtime, "", /*RequiresNullTerminator=*/false)));
    for (const std::string &object : objects)
      llvm::cantFail(jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)));
  }

  /// `arguments` lack the context. Returns whether the kernel ran without a report.
  bool run(const Launch &launch, SmallVector<const void *> arguments) {
    auto *kernel =
        unwrap(jit->lookup(launch.name)).toPtr<void(const void *, int64_t, int64_t, void *)>();
    std::atomic<bool> failed = false;
    arguments.insert(arguments.begin(), &failed);
    int64_t tasks = launch.tasks.constantTerm();
    int64_t parts = std::min({tasks, launch.nanoseconds.constantTerm() / 20'000 + 1, int64_t(64)});
    llvm::parallelFor(0, parts, [&](int64_t part) {
      std::vector<char> scratch(launch.scratchBytes.constantTerm());
      kernel(arguments.data(), tasks * part / parts, tasks * (part + 1) / parts, scratch.data());
    });
    return !failed;
  }

private:
  std::unique_ptr<llvm::orc::LLJIT> jit;
};

/// Memory that goes back to the system when it is released.
BlobRef allocate(core::TensorType type) {
  size_t size = type.getStaticSize().value_or(0) * byteWidth(type.getElement());
  std::error_code error;
  auto block =
      std::make_shared<llvm::sys::OwningMemoryBlock>(llvm::sys::Memory::allocateMappedMemory(
          size + 1, nullptr, llvm::sys::Memory::MF_READ | llvm::sys::Memory::MF_WRITE, error));
  if (error)
    throw Error("cannot hold the constant " + type.str() + ": " + error.message());
  madvise(block->base(), size, MADV_HUGEPAGE);
  return Blob::own({static_cast<char *>(block->base()), size}, block);
}

class Folder {
public:
  explicit Folder(ModuleOp module) {
    module.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (auto constant = dyn_cast<core::ConstantOp>(op))
        if (BlobRef blob = constant.getValue().getBlob(); ++holders[blob.operator->()] == 1)
          allowance += mostGrowth * int64_t(blob->bytes().size());
      auto group = dyn_cast<core::GroupOp>(op);
      if (group && group->hasAttr(constantAttribute))
        groups.push_back(group);
      return group ? WalkResult::skip() : WalkResult::advance();
    });
  }

  void run(llvm::function_ref<void()> shrink) {
    if (groups.empty())
      return;
    MachineSpec host = resolveMachine("", "");
    Target target = Target::get(host.triple, host.features);
    KernelSet kernels(target);
    auto launches =
        llvm::map_to_vector(groups, [&](core::GroupOp group) { return &kernels.add(group); });
    markBriefKernels(kernels, launches);
    Jit jit(kernels, host);
    int64_t shrunkAt = allowance;
    for (auto [group, launch] : llvm::zip(groups, launches)) {
      fold(group, *launch, jit);
      if (shrunkAt - allowance > batchBytes) {
        shrink();
        shrunkAt = allowance;
      }
    }
  }

private:
  static void markBriefKernels(KernelSet &kernels, ArrayRef<const Launch *> launches) {
    llvm::StringMap<double> nanoseconds;
    for (const Launch *launch : launches)
      nanoseconds[launch->name] += double(launch->nanoseconds.constantTerm());
    for (OwningOpRef<ModuleOp> &module : kernels.modules)
      if (auto total = nanoseconds.find(module->getName().value_or(""));
          total != nanoseconds.end() && total->second < briefNanoseconds)
        module.get()->setAttr(runsBrieflyAttribute, UnitAttr::get(module->getContext()));
  }

  static BlobRef blobOf(Value value) {
    auto constant = ownerOf(value).getDefiningOp<core::ConstantOp>();
    return constant ? constant.getValue().getBlob() : BlobRef();
  }

  void fold(core::GroupOp group, const Launch &launch, Jit &jit) {
    // An update in place starts from the previous one's bytes, or from an empty tensor.
    Value destination = destinationOf(group);
    bool isFresh = !destination || destination.getDefiningOp<core::EmptyOp>();
    if (isFresh && (allowance -= group.getType().getStaticSize().value_or(0) *
                                 byteWidth(group.getType().getElement())) < 0)
      return;
    BlobRef result = isFresh ? allocate(group.getType()) : blobOf(destination);
    SmallVector<const void *> arguments{result ? result->bytes().data() : nullptr};
    for (Value input : group.getInputs()) {
      BlobRef blob = input == destination ? result : blobOf(input);
      if (!blob)
        return;
      arguments.push_back(blob->bytes().data());
    }
    if (!jit.run(launch, arguments)) {
      if (!isFresh) // weights are read-only at run time
        throw Error(describeNode(group.getLoc()) + "a constant index is out of range");
      return;
    }
    OpBuilder builder(group);
    ++holders[result.operator->()];
    Operation *constant = core::ConstantOp::create(builder, group.getLoc(),
                                                   core::WeightAttr::get(group.getType(), result));
    constant->setAttr(foldedAttribute, builder.getUnitAttr());
    group->replaceAllUsesWith(constant);
    eraseUnused(group);
  }

  void eraseUnused(Operation *op) {
    if (!op->use_empty())
      return;
    if (auto constant = dyn_cast<core::ConstantOp>(op))
      if (BlobRef blob = constant.getValue().getBlob(); --holders[blob.operator->()] == 0)
        blob->release();
    // One operand at a time, since one may be a view of another.
    for (OpOperand &operand : op->getOpOperands()) {
      Operation *source = operand.get().getDefiningOp();
      operand.drop();
      eraseUnused(source);
    }
    op->erase();
  }

  /// Optimising a kernel takes about this long.
  static constexpr double briefNanoseconds = 5e6;
  static constexpr int64_t batchBytes = 64 << 20;
  /// Each constant is of a modest size, but a tiny model can make thousands of them.
  static constexpr int64_t mostGrowth = 128;
  int64_t allowance = int64_t(64) << 20; ///< the bytes that may still be folded
  SmallVector<core::GroupOp> groups;
  llvm::DenseMap<const Blob *, int> holders;
};

} // namespace

void foldWeights(ModuleOp fused, llvm::function_ref<void()> shrink) {
  Folder(fused).run(shrink);
  shrink();
}

} // namespace nicolo
