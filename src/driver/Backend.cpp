// Lowers to LLVM IR, runs the few passes that the generated code needs, and emits it.
#include "driver/Backend.h"

#include "core/Error.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Threading.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/Passes/PassBuilder.h"

#include <atomic>

using namespace mlir;

namespace nicolo {
namespace {

/// Optimising a function takes more than linear time. One that is longer than this only launches
/// kernels, and its own speed hardly matters.
constexpr size_t mostOptimisedInstructions = 3000;

/// Unlike llvm.fma, this does not become a call of libm on a CPU without the instruction.
LogicalResult contractIfAble(math::FmaOp op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<LLVM::FMulAddOp>(op, op.getA(), op.getB(), op.getC());
  return success();
}

class Lowering {
public:
  explicit Lowering(MLIRContext *context) : types(context), target(*context) {
    RewritePatternSet approximations(context);
    populateMathPolynomialApproximationPatterns(approximations, [](StringRef) { return true; });
    polynomials = std::move(approximations);
    RewritePatternSet flattening(context);
    populateSCFToControlFlowConversionPatterns(flattening);
    branches = std::move(flattening);
    RewritePatternSet patterns(context);
    patterns.add(contractIfAble, /*benefit=*/2);
    cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
    arith::populateArithToLLVMConversionPatterns(types, patterns);
    populateMathToLLVMConversionPatterns(types, patterns);
    populateVectorToLLVMConversionPatterns(types, patterns);
    ub::populateUBToLLVMConversionPatterns(types, patterns);
    conversions = std::move(patterns);
    target.addLegalOp<ModuleOp>();
  }

  LogicalResult run(ModuleOp module) const {
    if (failed(verify(module)))
      return failure();
    // Twice, since expm1 and log1p are written with exp and log.
    walkAndApplyPatterns(module, polynomials);
    walkAndApplyPatterns(module, polynomials);
    flatten(module);
    ConversionConfig config;
    config.allowPatternRollback = false;
    return applyFullConversion(module, target, conversions, config);
  }

private:
  /// Each loop or branch splits its block and moves all that follows, so the last goes first.
  void flatten(ModuleOp module) const {
    SmallVector<Operation *> structured;
    module.walk<WalkOrder::PreOrder, ReverseIterator>([&](Operation *op) {
      if (isa<scf::SCFDialect>(op->getDialect()) && op->getNumRegions())
        structured.push_back(op);
    });
    PatternApplicator applicator(branches);
    applicator.applyDefaultCostModel();
    PatternRewriter rewriter(module.getContext());
    for (Operation *op : structured)
      std::ignore = applicator.matchAndRewrite(op, rewriter); // The conversion refuses any left.
  }

  LLVMTypeConverter types;
  LLVMConversionTarget target;
  FrozenRewritePatternSet polynomials, branches, conversions;
};

void optimise(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(
      passes, "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
              "loop-mssa(loop-rotate,licm),simplifycfg)"));
  passes.run(module, modules);
}

/// What one thread keeps from module to module. Setting it up takes longer than a small kernel.
class Worker {
public:
  Worker(MLIRContext *mlir, const MachineSpec &spec, std::optional<Stage> stage)
      : lowering(mlir), spec(spec), stage(stage) {}

  std::optional<std::string> compile(OwningOpRef<ModuleOp> source) {
    std::unique_ptr<llvm::Module> module;
    if (failed(lowering.run(*source)) || !(module = translateModuleToLLVMIR(*source, context)))
      return std::nullopt;
    bool isQuick = source.get()->hasAttr(runsBrieflyAttribute) ||
                   (module->getInstructionCount() > mostOptimisedInstructions &&
                    module->getFunction("nicolo_model_main"));
    std::optional<BackEnd> &backEnd = isQuick ? quick : optimising;
    // Only the writer of objects can be used twice.
    if (!backEnd || stage)
      backEnd.emplace(spec, isQuick ? llvm::CodeGenOptLevel::None : llvm::CodeGenOptLevel::Default,
                      stage ? llvm::CodeGenFileType::AssemblyFile
                            : llvm::CodeGenFileType::ObjectFile);
    backEnd->adopt(*module);
    if (!isQuick)
      optimise(*module, backEnd->getMachine());
    if (stage != Stage::Llvm)
      return backEnd->emit(*module);
    std::string text;
    llvm::raw_string_ostream(text) << *module;
    return text;
  }

private:
  Lowering lowering;
  const MachineSpec &spec;
  std::optional<Stage> stage;
  llvm::LLVMContext context;
  std::optional<BackEnd> optimising, quick;
};

} // namespace

std::vector<std::string> compileModules(MutableArrayRef<OwningOpRef<ModuleOp>> modules,
                                        const MachineSpec &machine, std::optional<Stage> stage) {
  std::vector<std::string> outputs(modules.size());
  if (modules.empty())
    return outputs;
  MLIRContext *context = modules.front()->getContext();
  std::atomic<size_t> next = 0; // The main function comes first, and is often the longest.
  size_t workers = std::min<size_t>(modules.size(), context->getNumThreads());
  LogicalResult result = failableParallelForEachN(context, 0, workers, [&](size_t) {
    Worker worker(context, machine, stage);
    for (size_t number; (number = next++) < modules.size();) {
      std::optional<std::string> output = worker.compile(std::move(modules[number]));
      if (!output)
        return failure();
      outputs[number] = std::move(*output);
    }
    return success();
  });
  if (failed(result))
    throw Error("internal error: the generated code is not valid");
  return outputs;
}

} // namespace nicolo
