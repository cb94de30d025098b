// A model's nodes as its file has them, before any is inlined or upgraded.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <map>
#include <string>
#include <vector>

namespace nicolo::onnx {

struct Outline {
  struct Node {
    std::string name;
    std::string op;
    std::vector<std::string> reads; ///< with the values that its subgraphs capture
    std::vector<std::string> outputs;
  };

  int64_t irVersion = 0;
  std::map<std::string, int64_t> opsets;
  std::map<std::string, int64_t> operatorCounts; ///< in subgraphs and functions too
  std::vector<Node> nodes;                       ///< of the main graph, each after what it reads
  std::vector<std::string> outputs;
};

/// Throws an Error that does not repeat `path`.
Outline readOutline(llvm::StringRef path);

} // namespace nicolo::onnx
