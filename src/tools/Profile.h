// Times each kernel of a model, and sets it against what the machine could do.
#pragma once

#include "codegen/Site.h"
#include "tools/InputFiles.h"

namespace nicolo {

/// All runs of one site on one set of shapes. Amounts are sums over one run of the model.
struct KernelProfile {
  const Site *site = nullptr;
  std::vector<std::string> inputs, results; ///< as "f32[1,56,56,64]"
  int64_t calls = 0;
  int64_t tasks = 0; ///< of one call
  double operations = 0;
  double bytes = 0; ///< read and written, with the weights
  double weightBytes = 0;
  double seconds = 0; ///< the median over the runs
  /// How long the arithmetic alone, and the memory traffic alone, would take at the machine's peak.
  double computeSeconds = 0, memorySeconds = 0;

  bool isComputeBound() const { return computeSeconds >= memorySeconds; }
  double idealSeconds() const { return std::max(computeSeconds, memorySeconds); }
  double loss() const { return seconds - idealSeconds(); }
};

struct Profile {
  /// One call of a kernel, in the last run.
  struct Step {
    size_t kernel;
    double start, seconds;
    int64_t liveBytes; ///< of the tensors that kernels have made and still need
    int64_t heldBytes; ///< that the run has taken from its context
  };

  std::string model, inputs;
  int32_t threads = 0;
  size_t runs = 0;
  double seconds = 0;                 ///< the median of a whole run
  double operationsPerSecond = 0;     ///< the machine's peak
  double cacheBytesPerSecond = 0;     ///< its peak for data of a few hundred kilobytes
  double memoryBytesPerSecond = 0;    ///< and for data as large as all of the model's
  std::vector<KernelProfile> kernels; ///< in the order of their first calls
  std::vector<Step> steps;
};

/// Runs the model, which was loaded to be observed, for about `seconds`.
Profile measureProfile(LoadedModel &model, const InputFiles &inputs, double seconds);

} // namespace nicolo
