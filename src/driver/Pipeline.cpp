// The order of the passes.
#include "driver/Pipeline.h"

#include "core/Ops.h"
#include "onnx/Ops.h"
#include "ops/Lower.h"
#include "passes/AfterFusion.h"
#include "passes/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

using namespace mlir;

namespace nicolo {

std::vector<Step> buildPipeline(const Target &target, const Registry &registry) {
  bool portable = registry.provider == Provider::Portable;
  std::vector<Step> steps;
  auto add = [&](StringRef name, StringRef summary, Stage stage, auto run) {
    steps.push_back({name, summary, stage, [=](ModuleOp module) {
                       run(module);
                       cleanUp(module);
                     }});
  };
  add("lower-operators", "Lower each ONNX op by its kernel", Stage::Core,
      [=](ModuleOp module) { lowerOperators(module, registry); });
  if (!portable) {
    add("shrink-masks", "Keep masks and biases linear in the length", Stage::Core, shrinkMasks);
    add("sink-transposes", "Cancel the transposes round convolutions", Stage::Core, sinkTransposes);
    // After the transposes are gone from between a convolution and its pad or normalisation.
    add("fold-into-products", "Fold pads and scales into products", Stage::Core, foldIntoProducts);
    add("flatten-volumes", "Make 3-D convolutions 2-D", Stage::Core, flattenVolumes);
    add("split-reductions", "Give long reductions a stage that threads share", Stage::Core,
        splitReductions);
  }
  add("pack-products", "Lay out the products' operands in panels", Stage::Fused,
      [=](ModuleOp module) { packProducts(module, target); });
  if (!portable)
    add("fold-output-scales", "Fold a quantization's scale into the scales before it", Stage::Fused,
        foldOutputScales);
  // Groups update memory in place, so nothing may merge them afterwards.
  steps.push_back({"fuse", "Gather ops into the groups that become kernels", Stage::Fused, fuse});
  if (!portable)
    steps.insert(
        steps.end(),
        {{"hoist-invariants", "Move unchanging work out of loops", Stage::Fused, hoistInvariants},
         {"join-recurrences", "Run a whole recurrence as one kernel", Stage::Fused,
          joinRecurrences},
         {"offer-unpacked", "Let products of few rows skip packing", Stage::Fused, offerUnpacked}});
  return steps;
}

void registerDialects(DialectRegistry &registry) {
  registry.insert<core::CoreDialect, onnx::OnnxDialect, func::FuncDialect, arith::ArithDialect,
                  cf::ControlFlowDialect, LLVM::LLVMDialect, math::MathDialect, scf::SCFDialect,
                  ub::UBDialect, vector::VectorDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

} // namespace nicolo
