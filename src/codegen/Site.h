// A place where a model that was compiled for profiling reports a step of its run.
#pragma once

#include "core/ElementType.h"

#include <string>
#include <vector>

namespace nicolo {

/// A launch reports these words: its operations, its tasks, and for each operand its address and
/// its extents. A call of the runtime reports a Value for each input and then for each output.
struct Site {
  struct Operand {
    ElementType element;
    size_t rank;
    bool isWeight;
  };

  std::string kind;
  std::string symbol; ///< of the function that runs
  std::vector<std::string> nodes = {};
  bool isCall = false;
  size_t inputCount = 0;
  size_t resultCount = 1;
  std::vector<Operand> operands = {}; ///< of a launch: the inputs, then the results
};

} // namespace nicolo
