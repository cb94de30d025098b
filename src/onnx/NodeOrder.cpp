// Orders a graph's nodes, since exporters do not always sort them.
#include "onnx/NodeOrder.h"

#include "core/Error.h"

#include "llvm/ADT/DenseSet.h"

using llvm::StringRef;

namespace nicolo::onnx {

std::vector<StringRef> namesReadBy(const proto::NodeProto &node) {
  std::vector<StringRef> names(node.input().begin(), node.input().end());
  for (const proto::AttributeProto &attribute : node.attribute()) {
    const proto::GraphProto &graph = attribute.g();
    llvm::DenseSet<StringRef> local;
    std::vector<StringRef> read;
    for (const auto &input : graph.input())
      local.insert(input.name());
    for (const auto &tensor : graph.initializer())
      local.insert(tensor.name());
    for (const auto &sparse : graph.sparse_initializer())
      local.insert(sparse.values().name());
    for (const proto::NodeProto &inner : graph.node()) {
      local.insert(inner.output().begin(), inner.output().end());
      llvm::append_range(read, namesReadBy(inner));
    }
    for (const auto &output : graph.output())
      read.emplace_back(output.name());
    llvm::copy_if(read, std::back_inserter(names),
                  [&](StringRef name) { return !local.contains(name); });
  }
  return names;
}

std::vector<const proto::NodeProto *> sortNodes(const NodeList &nodes) {
  llvm::DenseMap<StringRef, int> producers;
  for (int index = 0; index < nodes.size(); ++index)
    for (const std::string &output : nodes[index].output())
      if (!output.empty())
        producers.try_emplace(output, index);

  // Depth first, on a stack of its own: a chain of nodes may be of any length.
  enum class State { New, Open, Done };
  struct Visit {
    int node;
    std::vector<StringRef> pending;
  };
  std::vector<State> states(nodes.size(), State::New);
  std::vector<Visit> stack;
  auto enter = [&](int index) {
    if (states[index] == State::Open)
      throw Error("node '" + nameOfNode(nodes[index]) + "': it is part of a cycle");
    if (states[index] == State::New) {
      states[index] = State::Open;
      stack.push_back({index, namesReadBy(nodes[index])});
    }
  };

  std::vector<const proto::NodeProto *> sorted;
  for (int root = 0; root < nodes.size(); ++root) {
    for (enter(root); !stack.empty();) {
      Visit &visit = stack.back();
      if (visit.pending.empty()) {
        states[visit.node] = State::Done;
        sorted.push_back(&nodes[visit.node]);
        stack.pop_back();
        continue;
      }
      auto producer = producers.find(visit.pending.back());
      visit.pending.pop_back();
      if (producer != producers.end())
        enter(producer->second);
    }
  }
  return sorted;
}

std::string nameOfNode(const proto::NodeProto &node) {
  if (!node.name().empty())
    return node.name();
  auto named = llvm::find_if(node.output(), [](const std::string &name) { return !name.empty(); });
  return named == node.output().end() ? node.op_type() : node.op_type() + ":" + *named;
}

} // namespace nicolo::onnx
