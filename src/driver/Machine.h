// LLVM's back ends: from a module to an object file. Any thread may use its own.
#pragma once

#include "llvm/ADT/SmallString.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/CodeGen.h"
#include "llvm/Target/TargetMachine.h"

#include <memory>
#include <string>

namespace nicolo {

/// A CPU to compile for, in LLVM's spelling.
struct MachineSpec {
  std::string triple;
  std::string cpu;
  std::string features; ///< every one, also those that `cpu` implies: "+avx2,-avx512f,..."
};

/// Makes sense of `--target` and `--cpu`. With no target it is the host's; with no CPU it is the
/// host's, or the baseline of a target that was named. Throws if either is not supported.
MachineSpec resolveMachine(llvm::StringRef target, llvm::StringRef cpu);

/// The same for each of `cpus`, which commas separate.
std::vector<MachineSpec> resolveMachines(llvm::StringRef target, llvm::StringRef cpus);

/// Emits position-independent code. Setting one up costs as much as a small function does.
class BackEnd {
public:
  /// Throws if the triple is not supported.
  BackEnd(const MachineSpec &spec, llvm::CodeGenOptLevel level,
          llvm::CodeGenFileType kind = llvm::CodeGenFileType::ObjectFile);

  llvm::TargetMachine &getMachine() { return *machine; }
  /// Sets the module's triple and data layout.
  void adopt(llvm::Module &module) const;
  /// Adopts the module, and runs the back end but no IR optimisation.
  std::string emit(llvm::Module &module);

private:
  std::unique_ptr<llvm::TargetMachine> machine;
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream{bytes};
  llvm::legacy::PassManager passes;
};

} // namespace nicolo
