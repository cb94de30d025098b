// Runs the whole compile.
#include "driver/Compile.h"

#include "codegen/Costs.h"
#include "codegen/Program.h"
#include "core/Error.h"
#include "core/Ops.h"
#include "driver/Backend.h"
#include "driver/Depfile.h"
#include "driver/Description.h"
#include "driver/FoldWeights.h"
#include "driver/Header.h"
#include "driver/JsonText.h"
#include "driver/Link.h"
#include "driver/OutputFile.h"
#include "driver/Pipeline.h"
#include "driver/Symbols.h"
#include "onnx/Import.h"
#include "ops/CustomKernels.h"
#include "ops/Lower.h"
#include "passes/Passes.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace nicolo {
namespace {

class Compilation {
public:
  Compilation(StringRef model, const CompileOptions &options, MachineSpec spec)
      : machine(std::move(spec)),
        target(Target::get(machine.triple, machine.features, options.tiling)),
        custom(options.kernels),
        registry(options.portable ? Provider::Portable : Provider::Tuned, &custom) {
    registry.selections = &selections;
    DialectRegistry dialects;
    registerDialects(dialects);
    context.appendDialectRegistry(dialects);
    context.loadAllAvailableDialects();
    module = onnx::importModel(
        context, model, {options.dims, options.shapes, options.overridable, options.outputs});
  }

  /// For what is much the same on every CPU of a list.
  Compilation(StringRef model, const CompileOptions &options)
      : Compilation(model, options, resolveMachines(options.target, options.cpu).back()) {}

  void runSteps(Stage last) {
    for (const Step &step : buildPipeline(target, registry)) {
      if (step.stage > last)
        break;
      step.run(*module);
      if (failed(verify(*module)))
        throw Error("internal error: " + step.name + " made a graph that is not valid");
    }
  }

  Program generate(WeightLayout &weights, std::vector<Site> *sites = nullptr, bool guards = false) {
    runSteps(Stage::Fused);
    foldWeights(*module, [&] { tuneWeights(*module, target); });
    narrowTables(*module);
    guardWinograd(*module);
    return {*module, target, weights, sites, guards};
  }

  std::vector<std::string> listInputFiles(StringRef model) {
    std::vector<std::string> paths{model.str()};
    llvm::append_range(paths, onnx::readSignature(*module).dataFiles);
    llvm::append_range(paths, custom.files());
    return paths;
  }

  MachineSpec machine;
  Target target;
  CustomKernels custom;
  Registry registry;
  std::vector<Registry::Selection> selections;
  MLIRContext context;
  OwningOpRef<ModuleOp> module;
};

/// Adds the code for the compilation's CPU.
void addVariant(LinkJob &job, Compilation &compilation, Program program) {
  std::vector<std::string> objects = compileModules(program.kernels.modules, compilation.machine);
  std::string suffix = job.variants.empty() ? "" : "." + std::to_string(job.variants.size());
  if (!suffix.empty())
    renameDefinitions(objects, suffix);
  llvm::move(objects, std::back_inserter(job.objects));
  job.variants.push_back(
      {compilation.machine.cpu, compilation.machine.features, "nicolo_model_main" + suffix});
  for (const std::string &file : compilation.custom.objectsOf(compilation.selections))
    if (!llvm::is_contained(job.files, file))
      job.files.push_back(file);
}

void addWeights(LinkJob &job, WeightLayout &weights) {
  for (auto [position, input] : llvm::enumerate(job.signature.inputs))
    if (auto initial = cast_if_present<core::WeightAttr>(input.initial))
      job.initialOffsets[position] = initial.getType().getElement() == ElementType::String
                                         ? 0
                                         : weights.offsetOf(initial.getBlob());
  for (const auto &[blob, offset] : weights.pieces)
    job.weights.push_back({offset, blob->bytes(), [blob] { blob->release(); }});
  job.weightBytes = weights.bytes;
}

llvm::json::Object describeLibrary(const LinkJob &job, const CompileOptions &options) {
  auto cpus = llvm::map_to_vector(job.variants, std::mem_fn(&CpuVariant::cpu));
  return llvm::json::Object{{"compiler", NICOLO_VERSION},
                            {"target", job.triple},
                            {"cpu", llvm::join(cpus, ",")},
                            {"provider", options.portable ? "portable" : "tuned"},
                            {"weight_bytes", job.weightBytes},
                            {"weight_file", jsonText(llvm::sys::path::filename(job.weightFile))}};
}

} // namespace

std::vector<std::string> compileModel(StringRef model, StringRef library,
                                      const CompileOptions &options, std::vector<Site> *sites) {
  LinkJob job;
  job.output = library;
  job.weightFile = options.weightFile;
  WeightLayout weights;
  llvm::json::Object description;
  // Each CPU starts from the file, since packing uses up the weights. The last one's context owns
  // the signature.
  std::unique_ptr<Compilation> compilation;
  std::vector<std::string> inputFiles;
  std::optional<OutputFile> depfile;
  for (const MachineSpec &machine : resolveMachines(options.target, options.cpu)) {
    compilation.reset();
    compilation = std::make_unique<Compilation>(model, options, machine);
    if (inputFiles.empty()) {
      inputFiles = compilation->listInputFiles(model);
      checkOutputPaths({job.output, getHeaderPath(job), job.weightFile, options.depfile},
                       inputFiles);
      checkHeaderIsReplaceable(getHeaderPath(job));
      if (!options.depfile.empty())
        depfile.emplace(options.depfile).stream() << renderDepfile(library, inputFiles);
    }
    job.triple = machine.triple;
    job.signature = onnx::readSignature(*compilation->module);
    description = describeModel(model, *compilation->module);
    addVariant(job, *compilation, compilation->generate(weights, sites, options.guard));
  }
  addWeights(job, weights);
  description["library"] = describeLibrary(job, options);
  job.description = llvm::formatv("{0}", llvm::json::Value(std::move(description)));
  linkLibrary(job);
  if (depfile)
    depfile->commit();
  return inputFiles;
}

std::vector<std::string> inferOutputTypes(StringRef model, const CompileOptions &options) {
  Compilation compilation(model, options);
  ScopedDiagnosticHandler ignoreRemarks(&compilation.context, [](Diagnostic &) {});
  inferShapes(*compilation.module, compilation.registry);
  return describeOutputTypes(*compilation.module);
}

Costs estimateCosts(StringRef model, const CompileOptions &options) {
  WeightLayout weights;
  std::vector<MachineSpec> machines = resolveMachines(options.target, options.cpu);
  for (const MachineSpec &machine : llvm::drop_end(machines))
    Compilation(model, options, machine).generate(weights);
  Compilation last(model, options, machines.back());
  Program program = last.generate(weights);
  return {last.module->getBody()->front().getRegion(0).front(), program};
}

KernelUse kernelsOf(StringRef model, const CompileOptions &options) {
  Compilation compilation(model, options);
  compilation.runSteps(Stage::Fused);
  KernelUse use;
  for (const auto &[op, kernel] : compilation.selections)
    use.selected.insert({op, kernel.provider.str(), kernel.name.str()});
  compilation.module->walk([&](core::CallOp call) {
    use.functions.insert("nicolo_kernel_" + call.getKernel().str());
    if (auto function = call->getAttrOfType<StringAttr>("function"))
      use.functions.insert(function.str());
  });
  use.objects = compilation.custom.objectsOf(compilation.selections);
  return use;
}

std::vector<std::string> emitStage(StringRef model, Stage stage, const CompileOptions &options,
                                   llvm::raw_ostream &os) {
  if (stage > Stage::Core && StringRef(options.cpu).contains(','))
    throw Error("this stage differs from CPU to CPU, so --emit needs one --cpu and not a list");
  Compilation compilation(model, options);
  std::vector<std::string> inputFiles = compilation.listInputFiles(model);
  if (stage <= Stage::Fused) {
    if (stage == Stage::Onnx)
      inferShapes(*compilation.module, compilation.registry);
    compilation.runSteps(stage);
    compilation.module->print(os, OpPrintingFlags().enableDebugInfo().useLocalScope());
    os << '\n';
    return inputFiles;
  }
  WeightLayout weights;
  Program program = compilation.generate(weights);
  if (stage == Stage::Vector)
    for (OwningOpRef<ModuleOp> &function : program.kernels.modules)
      os << *function << '\n';
  else
    llvm::interleave(compileModules(program.kernels.modules, compilation.machine, stage), os, "\n");
  return inputFiles;
}

} // namespace nicolo
