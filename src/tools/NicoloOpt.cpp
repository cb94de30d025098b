// nicolo-opt: reads the text of any --emit stage, and runs single passes on it.
#include "core/Error.h"
#include "driver/FoldWeights.h"
#include "driver/Machine.h"
#include "driver/Pipeline.h"
#include "passes/Passes.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace nicolo;

namespace {

std::vector<Step> allSteps(StringRef triple, StringRef cpu) {
  MachineSpec machine = resolveMachine(triple, cpu);
  std::vector<Step> steps =
      buildPipeline(Target::get(machine.triple, machine.features), Registry(Provider::Tuned));
  steps.push_back({"fold-weights", "Compute the groups of constants", Stage::Vector,
                   [](ModuleOp module) { foldWeights(module); }});
  steps.push_back(
      {"tune-weights", "Narrow and pair the packed weights", Stage::Vector, [=](ModuleOp module) {
         tuneWeights(module, Target::get(machine.triple, machine.features));
         narrowTables(module);
       }});
  return steps;
}

class StepPass : public OperationPass<ModuleOp> {
public:
  StepPass(const Step &step, size_t number, const DialectRegistry &dialects)
      : OperationPass(TypeID::getFromOpaquePointer(&step)), step(step), number(number),
        dialects(dialects) {}
  StepPass(const StepPass &other) : StepPass(other.step, other.number, other.dialects) {}

  StringRef getName() const override { return step.name; }
  StringRef getArgument() const override { return step.name; }
  StringRef getDescription() const override { return step.summary; }
  std::unique_ptr<Pass> clonePass() const override { return std::make_unique<StepPass>(*this); }
  void getDependentDialects(DialectRegistry &registry) const override {
    dialects.appendTo(registry);
  }

  void runOnOperation() override {
    try {
      allSteps(triple, cpu)[number].run(getOperation());
    } catch (const Error &error) {
      emitError(UnknownLoc::get(&getContext()), error.what());
      signalPassFailure();
    }
  }

private:
  const Step &step;
  size_t number;
  const DialectRegistry &dialects;
  Option<std::string> triple{*this, "target", llvm::cl::desc("The target triple")};
  Option<std::string> cpu{*this, "cpu", llvm::cl::desc("The CPU to lay out for")};
};

} // namespace

int main(int argc, char **argv) {
  DialectRegistry dialects;
  registerDialects(dialects);
  std::vector<Step> steps = allSteps("", "");
  for (size_t number = 0; number < steps.size(); ++number)
    registerPass(
        [&, number] { return std::make_unique<StepPass>(steps[number], number, dialects); });
  registerPass([] { return createCanonicalizerPass(); });
  registerPass([] { return createCSEPass(); });
  return asMainReturnCode(MlirOptMain(argc, argv, "Nicolo's pass driver\n", dialects));
}
