// `nicolo verify`: compares a model's outputs with stored ones or with a second opinion.
#include "tools/Commands.h"
#include "tools/Comparison.h"
#include "tools/FirstDifference.h"
#include "tools/InputFiles.h"
#include "tools/OnnxRuntime.h"
#include "tools/Text.h"
#include "tools/WeightFileCheck.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <cfloat>

using llvm::ArrayRef;
using llvm::formatv;
using llvm::StringRef;
namespace json = llvm::json;

namespace nicolo {
namespace {

/// FOLDER/ROLE_0.pb and on, as in ONNX's test data.
std::vector<std::string> numberedFiles(StringRef folder, StringRef role) {
  std::vector<std::string> paths;
  for (std::string path;
       llvm::sys::fs::exists(path = formatv("{0}/{1}_{2}.pb", folder, role, paths.size()));)
    paths.push_back(path);
  return paths;
}

class Verifier {
public:
  Verifier(const VerifyCommand &command, ArrayRef<std::string> inputFiles,
           ArrayRef<std::string> expectedFiles)
      : command(command),
        loaded(
            blaming(command.model,
                    [&] { return LoadedModel(command.model, command.options, command.threads); })),
        inputs(inputFiles, loaded, &command.sizes), isStored(!expectedFiles.empty()),
        stored(expectedFiles, loaded.outputs(), "output") {}

  /// Prints the report, and says whether all agrees.
  bool run() {
    loaded.verifyWeights();
    if (loaded.isLibrary() && !isStored)
      throw Error("a library can only be compared with stored outputs; give --expect or --data");
    std::optional<std::string> differing = compareOutputs();
    report["inputs"] = jsonText(inputs.describe());
    report["reference"] = isStored ? "stored" : command.against;
    report["agrees"] = !differing;
    table.add({"inputs", inputs.describe()});
    table.add({"reference", isStored ? "the stored outputs" : referenceName()});
    if (differing && !loaded.isLibrary() && !command.skipsSearch)
      searchFrom(*differing);
    if (command.asJson)
      printJson(std::move(report));
    else
      table.print(llvm::outs());
    return !differing;
  }

private:
  /// Gives the first that differs.
  std::optional<std::string> compareOutputs() {
    std::vector<std::string> names;
    for (const nicolo_port &port : loaded.outputs())
      names.emplace_back(port.name);
    std::vector<Leaves> actual = outputsOf(loaded);
    std::vector<Leaves> expected = isStored ? std::vector<Leaves>(names.size()) : reference(names);
    std::optional<std::string> differing;
    json::Array outputs;
    for (auto [name, got, wanted, file] : llvm::zip(names, actual, expected, stored.values())) {
      if (isStored && file.kind == NICOLO_NONE)
        continue;
      if (isStored)
        appendLeaves(file, wanted);
      Comparison comparison(got, wanted, command.tolerance);
      bool agrees = comparison.difference.empty();
      if (!agrees && !differing)
        differing = name;
      outputs.push_back(
          json::Object{{"name", jsonText(name)},
                       {"agrees", agrees},
                       {"greatest_error", std::min(comparison.greatestError, DBL_MAX)},
                       {"difference", jsonText(comparison.difference)}});
      table.add({agrees ? "agrees" : "differs",
                 name + ": " +
                     (agrees ? formatv("greatest error {0:e1}", comparison.greatestError).str()
                             : comparison.difference)});
    }
    report["outputs"] = std::move(outputs);
    return differing;
  }

  void searchFrom(const std::string &output) {
    auto compare = [&](ArrayRef<std::string> names) -> std::optional<ValueDifference> {
      std::vector<Leaves> actual = compiled(names, command.options), expected = reference(names);
      for (size_t i = names.size(); i-- > 0;)
        if (Comparison result(actual[i], expected[i], command.tolerance);
            !result.difference.empty())
          return ValueDifference{names[i], result.difference};
      return std::nullopt;
    };
    std::optional<NodeDifference> first;
    try {
      first = findFirstDifference(onnx::readOutline(command.model), output, compare);
    } catch (const Error &error) {
      report["search_error"] = jsonText(error.what());
      return table.add({"first node", std::string("not found: ") + error.what()});
    }
    if (!first)
      return table.add(
          {"first node", "none: " + referenceName() + " gives the same '" + output + "'"});
    const auto &[node, difference] = *first;
    report["first_node"] = json::Object{{"name", jsonText(node.name)},
                                        {"operator", jsonText(node.op)},
                                        {"value", jsonText(difference.value)},
                                        {"difference", jsonText(difference.text)}};
    table.add(
        {"first node", formatv("'{0}' ({1}), against {2}", node.name, node.op, referenceName())});
    table.add({"", difference.value + ": " + difference.text});
  }

  std::string referenceName() const {
    return command.against == "portable" ? "the portable provider" : "ONNX Runtime";
  }

  std::vector<Leaves> reference(ArrayRef<std::string> names) {
    if (command.against != "portable")
      return runOnnxRuntime(command.python, command.model, loaded.inputs(), inputs.values(), names);
    CompileOptions portable = command.options;
    portable.portable = true;
    return compiled(names, portable);
  }

  std::vector<Leaves> compiled(ArrayRef<std::string> names, CompileOptions options) {
    options.outputs = names;
    LoadedModel model(command.model, options, command.threads);
    return outputsOf(model);
  }

  std::vector<Leaves> outputsOf(LoadedModel &model) {
    std::vector<LoadedModel::Output> outputs = inputs.feed(model);
    std::vector<Leaves> all(outputs.size());
    for (auto [output, leaves] : llvm::zip(outputs, all))
      appendLeaves(*output, leaves);
    return all;
  }

  const VerifyCommand &command;
  LoadedModel loaded;
  InputFiles inputs;
  bool isStored;
  InputFiles stored;
  json::Object report;
  Table table{"ll"};
};

} // namespace

void VerifyCommand::execute() const {
  if (blaming(model, [&] { return verifyWeightFile(model); })) {
    if (!inputs.empty() || !expected.empty() || !dataFolder.empty() || options != CompileOptions())
      throw Error(model + ": a weight file takes no inputs, stored outputs or compile options");
    if (asJson)
      return printJson(json::Object{{"agrees", true}});
    llvm::outs() << printable(model) << ": the contents match the digest\n";
    return;
  }
  std::vector<std::string> inputFiles = inputs, expectedFiles = expected;
  if (!dataFolder.empty()) {
    llvm::append_range(inputFiles, numberedFiles(dataFolder, "input"));
    llvm::append_range(expectedFiles, numberedFiles(dataFolder, "output"));
    if (expectedFiles.empty())
      throw Error(dataFolder + ": there is no output_0.pb in this folder");
  }
  Verifier verifier(*this, inputFiles, expectedFiles);
  blaming(model, [&] {
    if (!verifier.run())
      throw Error("the outputs differ");
  });
}

} // namespace nicolo
