// Lays a forest out for the tuned kernel, in the records that ForestTables.h describes.
#include "ops/Forest.h"
#include "ops/ForestPanels.h"
#include "ops/Tables.h"

#include <map>

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {
namespace {

using rt::Branch;

/// The last bit of a key of categories stands for a missing value.
constexpr size_t categoriesPerColumn = rt::KeyColumn::categoryCount - 1;
constexpr uint32_t missingBit = 1U << categoriesPerColumn;
constexpr size_t mostExits = 32;
/// Beyond these the plain kernel, which needs no such tables, is the better one.
constexpr size_t mostColumns = 1 << 16, mostDenseWeights = 1 << 26;

/// The key of the greatest float that passes an ordered test.
uint32_t lastPassingKey(const Branch &branch) {
  auto nearest = static_cast<float>(branch.threshold);
  bool passes =
      branch.test == Branch::AtMost ? nearest <= branch.threshold : nearest < branch.threshold;
  return rt::orderedKey(nearest) - !passes;
}

class Layout {
public:
  explicit Layout(const Forest &forest) : forest(forest) {
    addCategoryColumns();
    for (const Branch &branch : forest.branches)
      splitOf.push_back(branch.test == Branch::Member ? addMembership(branch) : addOrdered(branch));
    pairOf.resize(splits.size());
    for (int32_t root : forest.roots) {
      roots.push_back(addPair({resolve(root), resolve(root)}));
      addCrown({resolve(root), roots.back()});
    }
  }

  std::vector<rt::KeyColumn> columns;
  std::vector<float> categories;
  std::vector<rt::Crown> crowns;
  std::vector<rt::CrownTest> tests;
  std::vector<uint32_t> roots, exits, nodes;

private:
  /// Goes to its second child if `(key & mask) > threshold`. Children are splits or leaves.
  struct Split {
    uint32_t column, mask, threshold;
    std::array<int32_t, 2> children;
    float leaves = 0;
  };
  /// A split or leaf, and its offset in `nodes`.
  struct Place {
    int32_t split;
    uint32_t node;
  };
  struct Categories {
    std::vector<float> values;
    uint32_t firstColumn = 0;
  };

  int32_t resolve(int32_t node) const { return node < 0 ? node : splitOf[node]; }
  float leavesUnder(int32_t split) const { return split < 0 ? 1 : splits[split].leaves; }

  uint32_t addColumn(rt::KeyColumn column) {
    columns.push_back(column);
    return columns.size() * rt::columnStride;
  }

  int32_t addSplit(Split split) {
    split.leaves = leavesUnder(split.children[0]) + leavesUnder(split.children[1]);
    splits.push_back(split);
    return static_cast<int32_t>(splits.size() - 1);
  }

  /// Those members that a float can equal.
  SmallVector<float> membersOf(const Branch &branch) const {
    return llvm::to_vector_of<float>(llvm::make_filter_range(
        forest.membersOf(branch), [](double value) { return static_cast<float>(value) == value; }));
  }

  void addCategoryColumns() {
    for (const Branch &branch : forest.branches)
      if (branch.test == Branch::Member)
        llvm::append_range(categoriesOf[branch.feature].values, membersOf(branch));
    for (auto &[feature, own] : categoriesOf) {
      llvm::sort(own.values);
      own.values.erase(llvm::unique(own.values), own.values.end());
      own.firstColumn = (columns.size() + 1) * rt::columnStride;
      ArrayRef<float> rest = own.values;
      do {
        addColumn({feature, missingBit, static_cast<int32_t>(categories.size())});
        ArrayRef<float> part = rest.take_front(categoriesPerColumn);
        llvm::append_range(categories, part);
        categories.insert(categories.end(), rt::KeyColumn::categoryCount - part.size(), NAN);
        rest = rest.drop_front(part.size());
      } while (!rest.empty());
    }
  }

  /// A set with members in several columns takes a split for each.
  int32_t addMembership(const Branch &branch) {
    const Categories &own = categoriesOf.at(branch.feature);
    std::map<uint32_t, uint32_t> masks;
    for (float member : membersOf(branch)) {
      size_t number = llvm::lower_bound(own.values, member) - own.values.begin();
      masks[number / categoriesPerColumn] |= 1U << number % categoriesPerColumn;
    }
    masks[masks.empty() ? 0 : masks.begin()->first] |= branch.missingPasses ? missingBit : 0;
    int32_t next = resolve(branch.children[0]);
    for (auto [column, mask] : masks)
      next = addSplit({own.firstColumn + column * rt::columnStride,
                       mask,
                       0,
                       {next, resolve(branch.children[1])}});
    return next;
  }

  int32_t addOrdered(const Branch &branch) {
    uint32_t &column = orderedColumns[{branch.feature, branch.missingPasses}];
    if (column == 0)
      column = addColumn({branch.feature, branch.missingPasses ? 0 : ~0U, -1});
    return addSplit({column,
                     ~0U,
                     lastPassingKey(branch),
                     {resolve(branch.children[1]), resolve(branch.children[0])}});
  }

  /// Stores two siblings and, depth first, all below them that is not stored yet.
  uint32_t addPair(std::array<int32_t, 2> siblings) {
    SmallVector<Place> open;
    auto reserve = [&](std::array<int32_t, 2> pair) {
      uint32_t first = nodes.size();
      nodes.resize(first + rt::MaskField + (categories.empty() ? 0 : 2));
      open.append({{pair[1], first + 1}, {pair[0], first}});
      return first;
    };
    uint32_t first = reserve(siblings);
    while (!open.empty()) {
      auto [number, node] = open.pop_back_val();
      if (number >= 0 && pairOf[number] == 0)
        pairOf[number] = reserve(splits[number].children);
      Split split = number < 0 ? Split{0, 0, uint32_t(~number), {}} : splits[number];
      nodes[node + rt::ThresholdField] = split.threshold;
      nodes[node + rt::ColumnField] = split.column;
      nodes[node + rt::NextField] = number < 0 ? node : pairOf[number];
      if (!categories.empty())
        nodes[node + rt::MaskField] = split.mask;
    }
    return first;
  }

  /// Grows the crown where most leaves are, since most rows are likely to go there too.
  void addCrown(Place root) {
    SmallVector<Place, mostExits> ways{root};
    rt::Crown crown{uint32_t(tests.size()), 0, uint32_t(exits.size()), 0};
    for (;; ++crown.testCount) {
      Place *widest = std::ranges::max_element(
          ways, {}, [&](const Place &place) { return leavesUnder(place.split); });
      crown.isDeep = widest->split >= 0;
      if (!crown.isDeep || ways.size() == mostExits)
        break;
      // One exit becomes two, which the earlier tests treat alike.
      uint32_t bit = 1U << (widest - ways.begin()), upToBit = 2 * bit - 1;
      for (rt::CrownTest &test : llvm::drop_begin(tests, crown.firstTest))
        test.exitsLeft = (test.exitsLeft & upToBit) | (test.exitsLeft & ~(bit - 1)) << 1;
      const Split &split = splits[widest->split];
      tests.push_back({split.column, split.mask, split.threshold, ~bit});
      uint32_t pair = pairOf[widest->split];
      *widest = {split.children[1], pair + 1};
      ways.insert(widest, {split.children[0], pair});
    }
    for (const Place &way : ways)
      exits.push_back(crown.isDeep ? way.node : ~way.split);
    crowns.push_back(crown);
  }

  const Forest &forest;
  std::vector<Split> splits;
  std::vector<int32_t> splitOf;
  std::vector<uint32_t> pairOf;
  std::map<int32_t, Categories> categoriesOf;
  std::map<std::pair<int32_t, bool>, uint32_t> orderedColumns;
};

/// Each leaf as one Vote.
std::vector<rt::Vote> singleVotes(const Forest &forest) {
  std::vector<rt::Vote> votes(forest.leafCount());
  for (int32_t leaf : llvm::seq(forest.leafCount()))
    for (const rt::Vote &vote : forest.votesOf(leaf))
      votes[leaf] = {votes[leaf].weight + vote.weight, vote.target};
  return votes;
}

std::vector<double> denseWeights(const Forest &forest, int64_t width) {
  std::vector<double> weights(forest.leafCount() * width);
  for (int32_t leaf : llvm::seq(forest.leafCount()))
    for (const rt::Vote &vote : forest.votesOf(leaf))
      weights[leaf * width + vote.target] += vote.weight;
  return weights;
}

} // namespace

Tensor tunedForestScores(const Forest &forest, const Tensor &x) {
  bool hasOneVote = forest.targets == 1 ||
                    llvm::all_of(llvm::seq(forest.leafCount()),
                                 [&](int32_t leaf) { return forest.votesOf(leaf).size() <= 1; });
  int64_t width = hasOneVote ? forest.targets : llvm::alignTo<rt::voteLanes>(forest.targets);
  if (x.type() != F32 || forest.aggregate > rt::Aggregate::Sum ||
      (!hasOneVote && size_t(forest.leafCount() * width) > mostDenseWeights))
    return plainForestScores(forest, x);
  Layout layout(forest);
  if (layout.columns.size() > mostColumns || layout.nodes.size() > UINT32_MAX)
    return plainForestScores(forest, x);

  ForestPanels tables = buildPanels(layout.crowns, layout.tests, layout.columns, layout.categories)
                            .value_or(ForestPanels());
  std::vector<char> bytes(sizeof(rt::ForestHeader));
  auto add = [&]<typename T>(const std::vector<T> &records) {
    rt::Section<T> section{llvm::alignTo<64>(bytes.size()), records.size()};
    const auto *first = reinterpret_cast<const char *>(records.data());
    bytes.resize(section.offset);
    bytes.insert(bytes.end(), first, first + records.size() * sizeof(T));
    return section;
  };
  rt::ForestHeader header{.width = width,
                          .columns = add(layout.columns),
                          .categories = add(layout.categories),
                          .roots = add(layout.roots),
                          .exits = add(layout.exits),
                          .nodes = add(layout.nodes),
                          .bounds = add(tables.bounds),
                          .crowns = add(layout.crowns),
                          .tests = add(layout.tests),
                          .votes = add(hasOneVote ? singleVotes(forest) : std::vector<rt::Vote>()),
                          .weights =
                              add(hasOneVote ? std::vector<double>() : denseWeights(forest, width)),
                          .panels = add(tables.panels),
                          .binned = add(tables.features),
                          .bins = add(tables.bins),
                          .vectors = add(tables.exitsLeft)};
  std::memcpy(bytes.data(), &header, sizeof(header));
  Graph &graph = x.graph();
  Tensor sums = graph.call("tuned_forest", {x, constantBytes(graph, bytes)},
                           graph.tensorType(F64, {x.dim(0), width}))[0];
  return slice(sums, 1, 0, forest.targets);
}

} // namespace nicolo
