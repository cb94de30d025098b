// The commands and options of `nicolo`, with their help.
#include "tools/CommandLine.h"

#include "driver/Embedded.h"
#include "tools/Commands.h"
#include "tools/Kernels.h"
#include "tools/Text.h"

#include <CLI/CLI.hpp>

namespace nicolo {
namespace {

void addMachineOptions(CLI::App &app, std::string &target, std::string &cpu) {
  app.add_option("--cpu", cpu,
                 "A CPU or level, such as x86-64-v3, or several to pick from at load (default: "
                 "this machine's)")
      ->type_name("NAME[,NAME...]");
  app.add_option("--target", target, "x86_64-linux-gnu or aarch64-linux-gnu")->type_name("TRIPLE");
}

void addRepeated(CLI::App &app, const char *name, std::vector<std::string> &values,
                 const char *form, const char *help) {
  app.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

void addImportOptions(CLI::App &app, CompileOptions &options) {
  addRepeated(app, "--dim", options.dims, "NAME=SIZE", "Fix a named dimension, as batch=1");
  addRepeated(app, "--shape", options.shapes, "INPUT=SHAPE", "Give an input's shape, as x=1x3x?x?");
  addRepeated(app, "--overridable", options.overridable, "NAME", "Make an initialiser an input");
}

void addManifestOption(CLI::App &app, std::vector<std::string> &manifests) {
  app.add_option("--kernels", manifests, "A manifest of custom kernels; an earlier one wins")
      ->type_name("FILE.yaml")
      ->allow_extra_args(false);
}

void addCompileOptions(CLI::App &app, CompileOptions &options) {
  addManifestOption(app, options.kernels);
  addImportOptions(app, options);
  addMachineOptions(app, options.target, options.cpu);
  app.add_option_function<std::string>(
         "--provider",
         [&options](const std::string &name) { options.portable = name == "portable"; },
         "portable uses plain kernels and no graph rewrites (default: tuned)")
      ->check(CLI::IsMember({"tuned", "portable"}));
}

void addCompile(CLI::App &parent, CompileCommand &command) {
  CLI::App &app = *parent.add_subcommand("compile", "Compile a model to a library and its header");
  app.footer("Example: nicolo compile model.onnx -o libmodel.so --dim batch=1 --cpu x86-64-v3");
  app.add_option("MODEL", command.model, "An ONNX model")->required();
  app.add_option("-o,--output", command.output, "libNAME.so or libNAME.a; NAME.h goes beside it")
      ->type_name("FILE");
  const std::vector<std::pair<std::string, Stage>> stages = {
      {"onnx", Stage::Onnx},     {"core", Stage::Core}, {"fused", Stage::Fused},
      {"vector", Stage::Vector}, {"llvm", Stage::Llvm}, {"asm", Stage::Asm}};
  auto choose = [&command, stages](const std::string &name) {
    command.stage = std::ranges::find(stages, name, &std::pair<std::string, Stage>::first)->second;
  };
  CLI::Option *emit =
      app.add_option_function<std::string>("--emit", choose, "Print a stage, to stdout unless -o")
          ->check(CLI::IsMember(stages));
  app.add_option("--weights", command.options.weightFile,
                 "Keep the weights in this file, out of the library")
      ->type_name("FILE")
      ->excludes(emit);
  app.add_option("--tiling", command.options.tiling,
                 "For testing: use another machine's vector width and registers")
      ->check(CLI::IsMember({"avx512", "zen4", "avx2", "neon"}));
  app.add_flag("--guard", command.options.guard,
               "For testing: also run each kernel between inaccessible pages")
      ->excludes(emit);
  app.add_option("--depfile", command.options.depfile,
                 "Write a Make rule that lists the files read")
      ->type_name("FILE")
      ->excludes(emit);
  addCompileOptions(app, command.options);
  app.callback([&command] {
    if (!command.stage && command.output.empty())
      throw CLI::RequiredError("-o libNAME.so, -o libNAME.a or --emit");
    command.execute();
  });
}

void addWorkload(CLI::App &app, Workload &workload, const char *modelHelp) {
  app.add_option("MODEL", workload.model, modelHelp)->required()->type_name("");
  app.add_option("INPUT", workload.inputs, "A .npy or .pb tensor, as NAME=FILE or FILE")
      ->type_name("");
  app.add_option("--threads", workload.threads, "Default: NICOLO_NUM_THREADS, else all usable CPUs")
      ->check(CLI::Range(1, 4096).description(""))
      ->type_name("COUNT");
  addCompileOptions(app, workload.options);
}

/// For the commands that make up the inputs that are not given.
void addSizes(CLI::App &app, InputSizes &sizes) {
  addRepeated(app, "--size", sizes.dims, "NAME=SIZE",
              "Size a named dimension of the made-up inputs, as batch=8");
  addRepeated(app, "--input-shape", sizes.shapes, "INPUT=SHAPE",
              "Shape a made-up input, as x=1x3x224x224");
}

CLI::Option *addSeconds(CLI::App &app, double &seconds) {
  return app.add_option("--seconds", seconds, "How long to measure")
      ->check(CLI::Range(0.0, 3600.0).description(""))
      ->type_name("NUMBER")
      ->capture_default_str();
}

void addProfile(CLI::App &parent, ProfileCommand &command) {
  CLI::App &app = *parent.add_subcommand("profile", "Time each kernel against the machine's peaks");
  app.footer("Example: nicolo profile model.onnx --input-shape x=1x3x640x640 --html profile.html");
  addWorkload(app, command, "An ONNX model");
  addSizes(app, command.sizes);
  addSeconds(app, command.seconds);
  app.add_option("--order", command.order,
                 "Sort by the time lost against the peak (default), by time, or as run")
      ->check(CLI::IsMember({"loss", "time", "run"}));
  app.add_option("--top", command.top, "List only this many kernels")->type_name("COUNT");
  app.add_flag("--json", command.asJson, "Print JSON");
  app.add_option("--html", command.pageFile, "Write a page with charts, which needs no other file")
      ->type_name("FILE");
  app.add_option("--trace", command.traceFile, "Write one run as a trace for Perfetto")
      ->type_name("FILE");
  app.callback([&command] { command.execute(); });
}

void addRun(CLI::App &parent, RunCommand &command) {
  CLI::App &app = *parent.add_subcommand("run", "Run a model or a compiled library once");
  app.footer("Example: nicolo run model.onnx x=image.npy --output-dir out");
  addWorkload(app, command, "An ONNX model, or a library");
  app.add_option("--output-dir", command.outputFolder, "Write the outputs here as .npy files")
      ->type_name("FOLDER");
  app.callback([&command] { command.execute(); });
}

void addBench(CLI::App &parent, BenchCommand &command) {
  CLI::App &app = *parent.add_subcommand("bench", "Measure latency and throughput");
  app.footer("Example: nicolo bench model.onnx --size batch=8 --threads 4");
  addWorkload(app, command, "An ONNX model, or a library");
  addSizes(app, command.sizes);
  CLI::Option *seconds = addSeconds(app, command.seconds);
  app.add_option("--runs", command.runs, "Measure this many runs instead")
      ->check(CLI::Range(1, 100'000'000).description(""))
      ->type_name("COUNT")
      ->excludes(seconds);
  app.add_flag("--json", command.asJson, "Print JSON");
  app.callback([&command] { command.execute(); });
}

void addVerify(CLI::App &parent, VerifyCommand &command) {
  CLI::App &app =
      *parent.add_subcommand("verify", "Check the outputs, and find the first node that differs");
  app.footer("The exit status is 1 if the outputs differ.\n"
             "Example: nicolo verify model.onnx x.npy --against onnxruntime");
  addWorkload(app, command, "An ONNX model, a library, or a weight file to check for damage");
  addSizes(app, command.sizes);
  addRepeated(app, "--expect", command.expected, "[OUTPUT=]FILE",
              "A stored output, as .npy or .pb");
  app.add_option("--data", command.dataFolder, "A folder of input_N.pb and output_N.pb")
      ->type_name("FOLDER");
  app.add_option("--against", command.against,
                 "The reference where no output is stored, and for nodes (default: portable)")
      ->check(CLI::IsMember({"portable", "onnxruntime"}));
  app.add_option("--python", command.python, "The Python that has onnxruntime (default: python3)")
      ->type_name("PROGRAM");
  auto addTolerance = [&](const char *name, auto &value, const char *help) {
    app.add_option(name, value, help)
        ->check(CLI::Validator(CLI::NonNegativeNumber).description(""))
        ->type_name("NUMBER");
  };
  addTolerance("--rtol", command.tolerance.relative,
               "Relative tolerance (default: 1e-3, and more for narrow floats)");
  addTolerance("--atol", command.tolerance.absolute, "Absolute tolerance (default: 1e-5)");
  app.add_flag("--no-search", command.skipsSearch, "Do not look for the first node that differs");
  app.add_flag("--json", command.asJson, "Print JSON");
  app.callback([&command] { command.execute(); });
}

void addInspect(CLI::App &parent, InspectCommand &command) {
  CLI::App &app =
      *parent.add_subcommand("inspect", "Describe a model or a library, without running it");
  app.footer("Example: nicolo inspect model.onnx --size batch=8");
  app.add_option("MODEL", command.model, "An ONNX model, or a .so or .a library")
      ->required()
      ->type_name("");
  app.add_flag("--json", command.asJson, "Print JSON");
  app.add_flag("--brief", command.isBrief, "Only what a model declares, which takes no analysis");
  addSizes(app, command.sizes);
  addCompileOptions(app, command.options);
  app.callback([&command] { command.execute(); });
}

void addAnnotate(CLI::App &parent, AnnotateCommand &command) {
  CLI::App &app =
      *parent.add_subcommand("annotate", "Write a model with its outputs' types filled in");
  app.add_option("MODEL", command.model, "An ONNX model, binary or text")->required();
  app.add_option("-o,--output", command.output, "The binary ONNX file to write")
      ->type_name("FILE")
      ->required();
  app.add_flag("--check", command.check, "Refuse a result that fails ONNX's full checker");
  addManifestOption(app, command.manifests);
  app.callback([&command] { command.execute(); });
}

void addCache(CLI::App &parent, CacheCommand &command) {
  CLI::App &app = *parent.add_subcommand("cache", "Show the cache of Python's compiled libraries");
  app.add_subcommand("show", "Print its folder and size (the default)");
  CLI::App *clear = app.add_subcommand("clear", "Remove every entry");
  app.require_subcommand(0, 1);
  app.callback([&command, clear] {
    command.clear = clear->parsed();
    command.execute();
  });
}

void addIdentity(CLI::App &parent, IdentityCommand &command) {
  CLI::App &app =
      *parent.add_subcommand("identity", "Print the compiler's build and the CPU it compiles for");
  addMachineOptions(app, command.target, command.cpu);
  app.callback([&command] { command.execute(); });
}

/// An option of several words, spelled with hyphens or with underscores.
CLI::Option *addWords(CLI::App &app, const std::string &words, std::string &value,
                      const std::string &help) {
  std::string underscored = words;
  std::ranges::replace(underscored, '-', '_');
  return app.add_option("--" + words + ",--" + underscored, value, help);
}

void addKernels(CLI::App &parent, KernelsCommands &commands) {
  CLI::App &app = *parent.add_subcommand("kernels", "Merge, document and list kernel manifests");
  app.require_subcommand(1);

  CLI::App &merge = *app.add_subcommand("merge", "Write merged.yaml from two manifests");
  addWords(merge, "functions-yaml-path", commands.merge.manifest, "The manifest that wins")
      ->required();
  addWords(merge, "fallback-yaml-path", commands.merge.fallback, "The manifest for the rest");
  addWords(merge, "output-dir", commands.merge.outputFolder, "Gets merged.yaml")->required();
  addWords(merge, "default-namespace", commands.merge.defaultNamespace,
           "For names without :: (default: ai.onnx)");
  merge.callback([&commands] { commands.merge.execute(); });

  CLI::App &docs = *app.add_subcommand("docs", "Write the operator tables in Markdown");
  addWords(docs, "output-path", commands.docs.output, "A file, or - for stdout")->required();
  docs.add_option("--providers", commands.docs.providers,
                  "Any of portable, tuned, custom and cpu (default: all)");
  addManifestOption(docs, commands.docs.manifests);
  docs.callback([&commands] { commands.docs.execute(); });

  CLI::App &list = *app.add_subcommand("list", "Print the registry, or the kernels of a model");
  list.add_option("MODEL", commands.list.model, "An ONNX model");
  list.add_flag("--json", commands.list.asJson, "Print JSON");
  addCompileOptions(list, commands.list.options);
  list.callback([&commands] { commands.list.execute(); });

  app.add_subcommand("header", "Print nicolo_kernel.h, for kernels in C")->callback([] {
    llvm::outs() << embeddedHeader() << "\n" << embeddedKernelHeader();
  });
}

} // namespace

bool runCommandLine(int argc, char **argv) {
  CLI::App app("Compiles ONNX models to native libraries.", "nicolo");
  app.set_version_flag("--version", "nicolo " NICOLO_VERSION);
  app.require_subcommand(1);
  app.failure_message([](const CLI::App *, const CLI::Error &error) {
    return printable(error.what()) + "\nRun with --help for more information.\n";
  });
  app.get_formatter()->column_width(32);
  CompileCommand compile;
  RunCommand run;
  BenchCommand bench;
  ProfileCommand profile;
  VerifyCommand verify;
  InspectCommand inspect;
  AnnotateCommand annotate;
  CacheCommand cache;
  IdentityCommand identity;
  KernelsCommands kernels;
  addCompile(app, compile);
  addRun(app, run);
  addBench(app, bench);
  addProfile(app, profile);
  addVerify(app, verify);
  addInspect(app, inspect);
  addAnnotate(app, annotate);
  addCache(app, cache);
  addIdentity(app, identity);
  addKernels(app, kernels);

  try {
    app.parse(argc, argv);
    return true;
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0;
  }
}

} // namespace nicolo
