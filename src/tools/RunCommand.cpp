// `nicolo run`: runs a model or a library once on tensor files.
#include "driver/OutputFile.h"
#include "tools/Commands.h"
#include "tools/InputFiles.h"
#include "tools/Npy.h"
#include "tools/Summary.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"

namespace nicolo {
namespace {

/// Writes each tensor under a name of its own that stays inside the folder.
class OutputFolder {
public:
  explicit OutputFolder(llvm::StringRef path) : path(path) {
    if (std::error_code error = llvm::sys::fs::create_directories(path))
      throw Error("cannot make the folder '" + path + "': " + error.message());
  }

  void addValue(const std::string &name, const nicolo_value &value) {
    if (value.kind == NICOLO_TENSOR)
      return tensors.push_back({path + "/" + fileName(name) + ".npy", &value});
    const auto *items = static_cast<const nicolo_value *const *>(value.data);
    for (int64_t i = 0; i < value.shape[0]; ++i) {
      std::string suffix = value.kind == NICOLO_SEQUENCE ? "." + std::to_string(i)
                           : value.kind == NICOLO_MAP    ? (i == 0 ? ".keys" : ".values")
                                                         : "";
      addValue(name + suffix, *items[i]);
    }
  }

  /// Writes nothing if one of the files would replace one of `inputPaths`.
  void writeFiles(llvm::ArrayRef<std::string> inputPaths) const {
    for (const auto &[file, tensor] : tensors)
      checkOutputPaths(file, inputPaths);
    for (const auto &[file, tensor] : tensors)
      writeNpy(file, *tensor);
  }

private:
  std::string fileName(llvm::StringRef name) {
    std::string base = name.take_back(200).str();
    std::ranges::replace_if(
        base, [](char c) { return !llvm::isAlnum(c) && c != '.' && c != '-'; }, '_');
    if (base.empty() || base.front() == '.' || base.front() == '-')
      base = "_" + base;
    std::string unique = base;
    for (int i = 2; !taken.insert(unique).second; ++i)
      unique = base + "_" + std::to_string(i);
    return unique;
  }

  std::string path;
  llvm::StringSet<> taken;
  std::vector<std::pair<std::string, const nicolo_value *>> tensors;
};

} // namespace

void RunCommand::execute() const {
  LoadedModel loaded = blaming(model, [&] { return LoadedModel(model, options, threads); });
  InputFiles files(inputs, loaded);
  blaming(model, [&] {
    loaded.verifyWeights();
    std::vector<LoadedModel::Output> outputs = loaded.run(files.values());
    std::optional<OutputFolder> folder;
    if (!outputFolder.empty())
      folder.emplace(outputFolder);
    for (auto [port, output] : llvm::zip(loaded.outputs(), outputs)) {
      printSummary(llvm::outs(), port.name, *output);
      if (folder)
        folder->addValue(port.name, *output);
    }
    std::vector<std::string> inputPaths = loaded.getSourceFiles();
    llvm::append_range(inputPaths, files.getPaths());
    if (folder)
      folder->writeFiles(inputPaths);
  });
}

} // namespace nicolo
