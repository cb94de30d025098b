// The commands of `nicolo kernels`.
#pragma once

#include "driver/Compile.h"

namespace nicolo {

struct MergeKernelsCommand {
  std::string manifest;
  std::string fallback;
  std::string outputFolder;
  std::string defaultNamespace = "ai.onnx";

  void execute() const;
};

struct DocumentKernelsCommand {
  std::string output;
  std::vector<std::string> providers; ///< empty for all
  std::vector<std::string> manifests;

  void execute() const;
};

struct ListKernelsCommand {
  std::string model; ///< empty for the whole registry
  bool asJson = false;
  CompileOptions options;

  void execute() const;
};

/// The commands' state, which must outlive the parse of the command line.
struct KernelsCommands {
  MergeKernelsCommand merge;
  DocumentKernelsCommand docs;
  ListKernelsCommand list;
};

/// Makes the file's folder if need be. The path "-" is stdout.
void writeDocument(const std::string &path, llvm::StringRef text);

} // namespace nicolo
