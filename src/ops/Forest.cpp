// Reads and checks the attributes of the tree operators, and simplifies their trees.
#include "ops/Forest.h"

#include "../runtime/kernels/Dictionary.h"

using namespace mlir;

namespace nicolo {
namespace {

using rt::Branch;

/// Numbered as in TreeEnsemble.
enum Mode : uint8_t { Leq, Lt, Gte, Gt, Eq, Neq, Member, Leaf };
constexpr StringLiteral modeNames[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",    "BRANCH_GT",
                                       "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"};

/// Keeps every offset in the kernels' tables within 32 bits.
constexpr int64_t mostItems = int64_t(1) << 27;

int32_t checked(int64_t position, int64_t count, const char *what) {
  if (position < 0 || position >= std::min(count, mostItems))
    Graph::fail(what, " ", position, " is out of range");
  return static_cast<int32_t>(position);
}

void requireSize(StringRef name, size_t size, std::optional<size_t> wanted) {
  if (wanted && size != *wanted)
    Graph::fail(name, " must have ", *wanted, " elements, not ", size);
}

ArrayRef<int64_t> integers(Operation *op, const Twine &name, std::optional<size_t> size = {}) {
  auto attribute = op->getAttrOfType<DenseI64ArrayAttr>(name.str());
  ArrayRef<int64_t> values = attribute ? attribute.asArrayRef() : ArrayRef<int64_t>();
  requireSize(name.str(), values.size(), size);
  return values;
}

/// A list of floats or a tensor, under `name` or under its form that ends in _as_tensor.
std::vector<double> reals(Operation *op, const Twine &name, std::optional<size_t> size = {}) {
  std::vector<double> values;
  for (const std::string &each : {name.str(), name.str() + "_as_tensor"}) {
    if (auto list = op->getAttrOfType<DenseF32ArrayAttr>(each))
      llvm::append_range(values, list.asArrayRef());
    if (auto tensor = op->getAttrOfType<core::WeightAttr>(each)) {
      ElementType type = tensor.getType().getElement();
      if (!isFloat(type) && !isInteger(type))
        Graph::fail(each, " cannot hold ", type);
      for (int64_t at : llvm::seq(tensor.size()))
        values.push_back(isFloat(type) ? tensor.getFloat(at) : double(tensor.getInteger(at)));
    }
  }
  requireSize(name.str(), values.size(), size);
  return values;
}

/// Takes the nodes as the model lists them, and makes a Forest of those that the roots reach.
class ForestBuilder {
public:
  ForestBuilder(Operation *op, size_t nodes, int64_t targets, rt::Aggregate aggregate)
      : features(integers(op, "nodes_featureids", nodes)),
        missing(integers(op, "nodes_missing_value_tracks_true")), listed(nodes) {
    if (!missing.empty())
      requireSize("nodes_missing_value_tracks_true", missing.size(), nodes);
    if (targets < 1 || targets > mostItems || nodes > mostItems)
      Graph::fail("a forest cannot have ", targets, " targets and ", nodes, " nodes");
    forest.targets = targets;
    forest.aggregate = aggregate;
  }

  int32_t leaf(SmallVector<rt::Vote, 1> votes) {
    for (const rt::Vote &vote : votes)
      checked(vote.target, forest.targets, "the target or class");
    if (forest.aggregate <= rt::Aggregate::Sum)
      llvm::erase_if(votes, [](const rt::Vote &vote) { return vote.weight == 0; });
    auto [entry, isNew] = leaves.try_emplace(
        {reinterpret_cast<const char *>(votes.data()), votes.size_in_bytes()}, forest.leafCount());
    if (isNew) {
      llvm::append_range(forest.votes, votes);
      forest.firstVotes.push_back(checked(std::ssize(forest.votes), mostItems, "vote"));
    }
    return ~entry->second;
  }

  /// `values` are the threshold, or else the members. Children are listed nodes or leaves.
  void branch(size_t node, Mode mode, ArrayRef<double> values, int32_t ifFalse, int32_t ifTrue) {
    Branch &branch = listed[node];
    branch.feature = checked(features[node], mostItems, "feature");
    branch.missingPasses = !missing.empty() && missing[node] != 0;
    branch.children[0] = ifFalse;
    branch.children[1] = ifTrue;
    forest.features = std::max<int64_t>(forest.features, branch.feature + 1);
    // Nothing compares true with a threshold of NaN, just as nothing is in an empty set.
    bool isOrdered = mode <= Gt && !std::isnan(values[0]);
    if (mode == Neq || (isOrdered && mode >= Gte)) {
      std::swap(branch.children[0], branch.children[1]);
      branch.missingPasses ^= 1;
    }
    branch.test = !isOrdered                  ? Branch::Member
                  : mode == Leq || mode == Gt ? Branch::AtMost
                                              : Branch::Below;
    if (isOrdered) {
      branch.threshold = values[0];
      return;
    }
    auto [entry, isNew] = sets.try_emplace(
        {reinterpret_cast<const char *>(values.data()), values.size() * sizeof(double)},
        members.size());
    if (isNew)
      llvm::append_range(members, values);
    branch.firstMember = entry->second;
    branch.memberCount = static_cast<int32_t>(values.size());
  }

  Forest finish(ArrayRef<int32_t> roots) {
    sharedAs.assign(listed.size(), unseen);
    for (int32_t root : roots)
      forest.roots.push_back(share(root));
    mergeChains();
    return std::move(forest);
  }

private:
  static constexpr int32_t unseen = INT32_MIN, entered = INT32_MIN + 1;

  /// Adds a tree to `shared`, without recursion, since it may be one long chain.
  int32_t share(int32_t root) {
    auto result = [&](int32_t node) { return node < 0 ? node : sharedAs[node]; };
    SmallVector<int32_t> path;
    if (result(root) == unseen)
      path.push_back(root);
    while (!path.empty()) {
      sharedAs[path.back()] = entered;
      Branch branch = listed[path.back()];
      int32_t *open =
          llvm::find_if(branch.children, [&](int32_t c) { return result(c) <= entered; });
      if (open != std::end(branch.children)) {
        if (result(*open) == entered)
          Graph::fail("a tree has a cycle");
        path.push_back(*open);
        continue;
      }
      for (int32_t &child : branch.children)
        child = result(child);
      auto [entry, isNew] = branches.try_emplace(rt::bytesOf(branch), shared.size());
      if (isNew)
        shared.push_back(branch);
      sharedAs[path.pop_back_val()] = entry->second;
    }
    return result(root);
  }

  /// Gives `branch` its members, and those of the tests after it that lead to the same place.
  void mergeChain(Branch &branch) {
    std::vector<double> all;
    for (Branch link = branch; link.test == Branch::Member && link.feature == branch.feature &&
                               link.children[1] == branch.children[1];
         link = shared[link.children[0]]) {
      llvm::copy_if(ArrayRef(members).slice(link.firstMember, link.memberCount),
                    std::back_inserter(all), [](double value) { return !std::isnan(value); });
      branch.missingPasses |= link.missingPasses;
      branch.children[0] = link.children[0];
      if (link.children[0] < 0)
        break;
    }
    llvm::sort(all);
    branch.firstMember = checked(std::ssize(forest.members), mostItems, "member");
    branch.memberCount = static_cast<int32_t>(all.size());
    llvm::append_range(forest.members, all);
  }

  void mergeChains() {
    std::vector<bool> isUsed(shared.size());
    auto use = [&](ArrayRef<int32_t> nodes) {
      for (int32_t node : nodes)
        if (node >= 0)
          isUsed[node] = true;
    };
    use(forest.roots);
    for (size_t node : llvm::reverse(llvm::seq(shared.size())))
      if (isUsed[node]) {
        mergeChain(shared[node]);
        use(shared[node].children);
      }
    std::vector<int32_t> numbers(shared.size());
    auto renumber = [&](MutableArrayRef<int32_t> nodes) {
      for (int32_t &node : nodes)
        node = node < 0 ? node : numbers[node];
    };
    for (size_t node : llvm::seq(shared.size()))
      if (isUsed[node]) {
        numbers[node] = static_cast<int32_t>(forest.branches.size());
        renumber(forest.branches.emplace_back(shared[node]).children);
      }
    renumber(forest.roots);
  }

  ArrayRef<int64_t> features, missing;
  std::vector<Branch> listed, shared;
  std::vector<int32_t> sharedAs;
  std::vector<double> members;
  llvm::StringMap<int32_t> leaves, sets, branches;
  Forest forest;
};

} // namespace

Forest readForest(onnx::TreeEnsembleOp op) {
  std::vector<double> modes = reals(op, "nodes_modes"), weights = reals(op, "leaf_weights");
  size_t count = modes.size();
  std::vector<double> splits = reals(op, "nodes_splits", count);
  std::vector<double> members = reals(op, "membership_values");
  ArrayRef<int64_t> targets = integers(op, "leaf_targetids", weights.size());
  auto aggregate = rt::Aggregate(checked(op.getAggregateFunction(), 4, "aggregate_function"));
  int64_t highest = targets.empty() ? 0 : checked(std::ranges::max(targets), mostItems, "target");
  ForestBuilder builder(op, count, op.getNTargets().value_or(highest + 1), aggregate);

  auto children = [&](StringRef side) {
    std::vector<int32_t> nodes;
    for (auto [id, isLeaf] : llvm::zip(integers(op, "nodes_" + side + "nodeids", count),
                                       integers(op, "nodes_" + side + "leafs", count))) {
      int32_t at = checked(id, int64_t(isLeaf ? weights.size() : count), isLeaf ? "leaf" : "node");
      nodes.push_back(isLeaf ? builder.leaf({{weights[at], targets[at]}}) : at);
    }
    return nodes;
  };
  std::vector<int32_t> ifFalse = children("false"), ifTrue = children("true");
  ArrayRef<double> sets = members;
  for (size_t node : llvm::seq(count)) {
    auto mode = Mode(checked(std::llround(modes[node]), Leaf, "the mode"));
    ArrayRef<double> values = splits[node];
    if (mode == Member) {
      if (sets.empty())
        Graph::fail("membership_values has too few sets");
      values = sets.take_until([](double value) { return std::isnan(value); });
      sets = sets.drop_front(std::min(values.size() + 1, sets.size()));
    }
    builder.branch(node, mode, values, ifFalse[node], ifTrue[node]);
  }
  return builder.finish(llvm::map_to_vector(
      op.getTreeRoots(), [&](int64_t root) { return checked(root, int64_t(count), "the root"); }));
}

Forest readForest(Operation *op, StringRef prefix, int64_t targets, rt::Aggregate aggregate) {
  ArrayRef<int64_t> trees = integers(op, "nodes_treeids");
  size_t count = trees.size();
  auto names = op->getAttrOfType<ArrayAttr>("nodes_modes");
  requireSize("nodes_modes", names ? names.size() : 0, count);
  ForestBuilder builder(op, count, targets, aggregate);

  // Neither half of a key can be one of the two values that DenseMap keeps for itself.
  auto keyOf = [](int64_t tree, int64_t node) {
    return std::pair(checked(tree, mostItems, "tree"), checked(node, mostItems, "node"));
  };
  llvm::DenseMap<std::pair<int32_t, int32_t>, int32_t> positions(count);
  llvm::MapVector<int32_t, int32_t> firstNodes;
  for (auto [at, tree, node] : llvm::enumerate(trees, integers(op, "nodes_nodeids", count))) {
    if (!positions.try_emplace(keyOf(tree, node), at).second)
      Graph::fail("tree ", tree, " has node ", node, " twice");
    firstNodes.try_emplace(static_cast<int32_t>(tree), at);
  }
  auto positionOf = [&](int64_t tree, int64_t node) {
    auto found = positions.find(keyOf(tree, node));
    if (found == positions.end())
      Graph::fail("tree ", tree, " has no node ", node);
    return found->second;
  };

  std::vector<SmallVector<rt::Vote, 1>> votes(count);
  std::vector<double> weights = reals(op, prefix + "_weights");
  for (auto [tree, node, target, weight] :
       llvm::zip(integers(op, prefix + "_treeids", weights.size()),
                 integers(op, prefix + "_nodeids", weights.size()),
                 integers(op, prefix + "_ids", weights.size()), weights))
    votes[positionOf(tree, node)].push_back({weight, target});

  std::vector<Mode> modes;
  std::vector<int32_t> references;
  for (size_t node : llvm::seq(count)) {
    StringRef name = llvm::cast<StringAttr>(names[node]);
    modes.push_back(Mode(llvm::find(modeNames, name) - modeNames));
    if (modes.back() == Member || modes.back() > Leaf)
      Graph::fail("a node cannot have the mode '", name, "'");
    references.push_back(modes.back() == Leaf ? builder.leaf(votes[node]) : int32_t(node));
  }
  std::vector<double> thresholds = reals(op, "nodes_values", count);
  for (auto &&[node, ifFalse, ifTrue] : llvm::enumerate(integers(op, "nodes_falsenodeids", count),
                                                        integers(op, "nodes_truenodeids", count)))
    if (modes[node] != Leaf)
      builder.branch(node, modes[node], thresholds[node],
                     references[positionOf(trees[node], ifFalse)],
                     references[positionOf(trees[node], ifTrue)]);
  return builder.finish(
      llvm::map_to_vector(firstNodes, [&](const auto &entry) { return references[entry.second]; }));
}

} // namespace nicolo
