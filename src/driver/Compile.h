// The whole compile: from a model file to a library, or to the text of one stage.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/raw_ostream.h"

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace nicolo {

struct Costs;
struct Site;

enum class Stage : uint8_t { Onnx, Core, Fused, Vector, Llvm, Asm };

struct CompileOptions {
  std::vector<std::string> dims;        ///< each as "batch=1"
  std::vector<std::string> shapes;      ///< each as "x=1x3x?x?"
  std::vector<std::string> overridable; ///< initialisers that become inputs
  std::vector<std::string> kernels;     ///< manifests, of which an earlier overrides a later
  std::string cpu;                      ///< or several; empty for the host, or `target`'s baseline
  std::string target;                   ///< a triple; empty for the host
  bool portable = false;                ///< plain kernels only, and no graph rewrites
  std::string weightFile;               ///< its path, if the weights are to be kept apart
  std::string depfile;                  ///< the path for a Make rule that lists the input files
  std::vector<std::string> outputs;     ///< values to give in place of the model's own outputs
  bool guard = false;                   ///< rehearse each kernel between inaccessible pages

  std::string tiling; ///< see Target::get

  bool operator==(const CompileOptions &) const = default;
};

/// Writes the library and its header. Both functions return the paths of the files that they read,
/// and throw an Error, which does not repeat the model's path, if the model is refused.
/// With `sites`, the library reports its steps for profiling, and they are listed there.
std::vector<std::string> compileModel(llvm::StringRef model, llvm::StringRef library,
                                      const CompileOptions &options,
                                      std::vector<Site> *sites = nullptr);

std::vector<std::string> emitStage(llvm::StringRef model, Stage stage,
                                   const CompileOptions &options, llvm::raw_ostream &os);

/// As `describeOutputTypes` gives them.
std::vector<std::string> inferOutputTypes(llvm::StringRef model, const CompileOptions &options);
/// Of several CPUs, the last one's, with the weights of all.
Costs estimateCosts(llvm::StringRef model, const CompileOptions &options);

struct KernelUse {
  std::set<std::array<std::string, 3>> selected; ///< each as operator, provider and kernel
  std::set<std::string> functions;               ///< the runtime's and the user's, as C names
  std::vector<std::string> objects;              ///< the user's object files and archives
};

/// What a compile with these options would select and link.
KernelUse kernelsOf(llvm::StringRef model, const CompileOptions &options);

} // namespace nicolo
