// From the generated functions to machine code.
#pragma once

#include "driver/Compile.h"
#include "driver/Machine.h"

#include "mlir/IR/BuiltinOps.h"

namespace nicolo {

/// Marks a module whose code would take longer to optimise than to run.
inline constexpr llvm::StringLiteral runsBrieflyAttribute = "nicolo.runs_briefly";

/// Compiles the modules in parallel, and uses them up. Gives each as an object file, or as the
/// text of `stage`.
std::vector<std::string>
compileModules(llvm::MutableArrayRef<mlir::OwningOpRef<mlir::ModuleOp>> modules,
               const MachineSpec &machine, std::optional<Stage> stage = std::nullopt);

} // namespace nicolo
