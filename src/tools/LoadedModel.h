// A compiled model, loaded into this process through its C interface.
#pragma once

#include "codegen/Site.h"
#include "driver/Compile.h"

#include "runtime/Abi.h"
#include "llvm/ADT/ArrayRef.h"

#include <memory>

namespace nicolo {

/// The library stays loaded until the process ends.
class LoadedModel {
public:
  using Output = std::unique_ptr<nicolo_value, void (*)(nicolo_value *)>;

  /// `path` is a library, or a model to compile with `options`. Only a model can be `observed`.
  LoadedModel(llvm::StringRef path, const CompileOptions &options, int32_t threads,
              bool observed = false);

  llvm::ArrayRef<nicolo_port> inputs() const { return {model.inputs, model.input_count}; }
  llvm::ArrayRef<nicolo_port> outputs() const { return {model.outputs, model.output_count}; }
  llvm::ArrayRef<nicolo_port> frozen() const { return {model.frozen, model.frozen_count}; }

  /// The CPU whose code runs. Empty for a library that is too old to say.
  llvm::StringRef cpu() const;
  bool isLibrary() const { return wasCompiled; }
  /// The model or library, and the files that the compile read.
  llvm::ArrayRef<std::string> getSourceFiles() const { return sourceFiles; }
  int32_t threads() const { return threadCount; }
  llvm::ArrayRef<Site> sites() const { return observedSites; }
  void observe(const rt::Observer &observer);

  /// Throws if the weight file is damaged. A library that predates the check passes.
  void verifyWeights() const;

  std::vector<Output> run(llvm::ArrayRef<nicolo_value> inputs);

private:
  std::vector<Site> observedSites;
  std::vector<std::string> sourceFiles;
  bool wasCompiled; ///< before it was given
  int32_t threadCount;
  const nicolo_model &model;
  std::unique_ptr<nicolo_context, void (*)(nicolo_context *)> context;
};

} // namespace nicolo
