// The steps from an imported model to fused groups.
#pragma once

#include "codegen/Target.h"
#include "driver/Compile.h"
#include "ops/Registry.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectRegistry.h"

namespace nicolo {

struct Step {
  llvm::StringRef name, summary;
  Stage stage; ///< the first stage that shows its work
  std::function<void(mlir::ModuleOp)> run;
};

/// The steps in order. They throw an Error if the model is refused.
std::vector<Step> buildPipeline(const Target &target, const Registry &registry);

void registerDialects(mlir::DialectRegistry &registry);

} // namespace nicolo
