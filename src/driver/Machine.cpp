// LLVM's back ends: from a module to an object file.
#include "driver/Machine.h"

#include "core/Error.h"
#include "driver/Embedded.h"

#include "llvm-c/Target.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/TargetParser/Host.h"

#include <mutex>

using namespace llvm;

namespace nicolo {
namespace {

const Target &lookUpBackEnd(const Triple &triple) {
  embeddedFilesFor(triple); // refuses a target that has no runtime
  static std::once_flag once;
  std::call_once(once, [] {
    // Strength reduction takes two fifths of the compile, and the kernels hoist their own indices.
    cl::getRegisteredOptions()["disable-lsr"]->addOccurrence(0, "disable-lsr", "true");
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeAArch64AsmParser();
  });
  std::string reason;
  const Target *target = TargetRegistry::lookupTarget(triple, reason);
  if (!target)
    throw Error(reason);
  return *target;
}

std::string hostFeatures() {
  std::vector<std::string> features;
  for (const auto &feature : sys::getHostCPUFeatures())
    features.push_back(((feature.getValue() ? "+" : "-") + feature.getKey()).str());
  llvm::sort(features);
  return join(features, ",");
}

} // namespace

MachineSpec resolveMachine(StringRef target, StringRef cpu) {
  Triple host(sys::getProcessTriple());
  Triple triple = target.empty() ? host : Triple(Triple::normalize(target));
  triple.setVendor(Triple::UnknownVendor);
  const Target &backEnd = lookUpBackEnd(triple);

  std::string given;
  if (cpu == "native" || (cpu.empty() && target.empty())) {
    if (triple.getArch() != host.getArch())
      throw Error("'--cpu native' is not a CPU of " + triple.str());
    cpu = sys::getHostCPUName();
    given = hostFeatures();
  } else if (cpu.empty()) {
    cpu = triple.isX86() ? "x86-64" : "generic";
  }

  // LLVM only warns of a CPU that it does not know, and aborts on a 32-bit one.
  std::unique_ptr<MCSubtargetInfo> info(backEnd.createMCSubtargetInfo(triple, "", ""));
  if (info->isCPUStringValid(cpu))
    info.reset(backEnd.createMCSubtargetInfo(triple, cpu, given));
  if (!info->isCPUStringValid(cpu) || (triple.isX86() && !info->checkFeatures("+64bit")))
    throw Error("'" + cpu + "' is not a CPU of " + triple.str() + "; try " +
                (triple.isX86() ? "x86-64-v3 or znver4" : "generic or neoverse-n1"));

  // A virtual machine may hide features that the CPU's name implies.
  std::vector<std::string> features; // not SubtargetFeatures, which would change their case
  for (StringRef feature : split(given, ','))
    if (feature.starts_with('-'))
      features.push_back(feature.str());
  for (const SubtargetFeatureKV &feature : info->getEnabledProcessorFeatures())
    features.push_back(std::string("+") + feature.Key);
  return {triple.str(), cpu.str(), join(features, ",")};
}

std::vector<MachineSpec> resolveMachines(StringRef target, StringRef cpus) {
  SmallVector<StringRef> names;
  cpus.split(names, ',');
  std::vector<MachineSpec> machines;
  for (auto [position, name] : enumerate(names)) {
    if (name.empty() && !cpus.empty())
      throw Error("--cpu " + cpus + ": a name is missing beside a comma");
    if (!is_contained(ArrayRef(names).take_front(position), name))
      machines.push_back(resolveMachine(target, name));
  }
  return machines;
}

BackEnd::BackEnd(const MachineSpec &spec, CodeGenOptLevel level, CodeGenFileType kind) {
  Triple triple(Triple::normalize(spec.triple));
  TargetOptions options;
  options.FunctionSections = true;
  options.DataSections = true;
  options.UseInitArray = true;
  machine.reset(lookUpBackEnd(triple).createTargetMachine(triple, spec.cpu, spec.features, options,
                                                          Reloc::PIC_, CodeModel::Small, level));
  if (machine->addPassesToEmitFile(passes, stream, nullptr, kind))
    throw Error("LLVM cannot emit code for " + triple.str());
}

void BackEnd::adopt(Module &module) const {
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
}

std::string BackEnd::emit(Module &module) {
  adopt(module);
  bytes.clear();
  passes.run(module);
  return std::string(bytes);
}

} // namespace nicolo
