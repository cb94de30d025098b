// The commands of `nicolo`, each defined in its own file. They refuse by throwing an Error whose
// message starts with the file at fault.
#pragma once

#include "core/MultilineError.h"
#include "driver/Compile.h"
#include "tools/Comparison.h"
#include "tools/MadeUpInputs.h"

#include "llvm/ADT/StringExtras.h"

#include <optional>

namespace nicolo {

struct CompileCommand {
  std::string model;
  std::string output;
  std::optional<Stage> stage;
  CompileOptions options;

  void execute() const;
};

/// What the commands that run a model share.
struct Workload {
  std::string model; ///< or a library
  std::vector<std::string> inputs;
  InputSizes sizes;
  int32_t threads = 0;
  bool asJson = false;
  CompileOptions options;
};

struct RunCommand : Workload {
  std::string outputFolder;

  void execute() const;
};

struct ProfileCommand : Workload {
  double seconds = 1;
  std::string order = "loss";
  size_t top = 0;
  std::string pageFile, traceFile;

  void execute() const;
};

struct BenchCommand : Workload {
  double seconds = 2;
  size_t runs = 0; ///< 0: as many as take `seconds`

  void execute() const;
};

struct VerifyCommand : Workload {
  std::vector<std::string> expected;
  std::string dataFolder;
  std::string against = "portable";
  std::string python = "python3";
  Tolerance tolerance;
  bool skipsSearch = false;

  void execute() const;
};

struct InspectCommand {
  std::string model; ///< or a library
  InputSizes sizes;
  bool isBrief = false;
  bool asJson = false;
  CompileOptions options;

  void execute() const;
};

struct AnnotateCommand {
  bool check = false;
  std::string model;
  std::string output;
  std::vector<std::string> manifests;

  void execute() const;
};

struct CacheCommand {
  bool clear = false;

  void execute() const;
};

struct IdentityCommand {
  std::string target;
  std::string cpu;

  void execute() const;
};

/// Calls `action`, and puts `path` before each line of any Error.
template <typename Action> auto blaming(llvm::StringRef path, Action action) {
  try {
    return action();
  } catch (const Error &error) {
    std::vector<std::string> lines = getErrorLines(error);
    for (std::string &line : lines)
      line = (path + ": " + line).str();
    throw MultilineError(std::move(lines));
  }
}

} // namespace nicolo
