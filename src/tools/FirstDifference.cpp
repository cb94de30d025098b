// Bisection over cuts of the graph.
#include "tools/FirstDifference.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"

namespace nicolo {

std::optional<NodeDifference> findFirstDifference(const onnx::Outline &outline,
                                                  const std::string &output,
                                                  CompareValues compare) {
  // Positions count back from the output, whose own reader is at 0.
  std::vector<const onnx::Outline::Node *> nodes;
  llvm::StringMap<size_t> lastReader{{output, 0}};
  for (const onnx::Outline::Node &node : llvm::reverse(outline.nodes)) {
    if (llvm::none_of(node.outputs, [&](auto &name) { return lastReader.contains(name); }))
      continue;
    nodes.push_back(&node);
    for (const std::string &name : node.reads)
      lastReader.try_emplace(name, nodes.size());
  }
  // What is live once all but the last `skipped` nodes have run.
  auto compareAt = [&](size_t skipped) {
    std::vector<std::string> live;
    for (const onnx::Outline::Node *node : llvm::reverse(llvm::drop_begin(nodes, skipped)))
      for (const std::string &name : node->outputs)
        if (lastReader.contains(name) && lastReader.at(name) <= skipped)
          live.push_back(name);
    return compare(live);
  };

  std::optional<ValueDifference> difference = nodes.empty() ? std::nullopt : compareAt(0);
  if (!difference)
    return std::nullopt;
  size_t differing = 0;
  for (size_t agreeing = nodes.size(); agreeing - differing > 1;) {
    size_t middle = (differing + agreeing) / 2;
    std::optional<ValueDifference> found = compareAt(middle);
    (found ? differing : agreeing) = middle;
    if (found)
      difference = found;
  }
  return NodeDifference{*nodes[differing], *difference};
}

} // namespace nicolo
