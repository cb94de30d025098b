// Tabulates, for each range of each feature, which exits of each tree its tests leave.
#include "ops/ForestPanels.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <bit>
#include <cmath>
#include <map>

using llvm::ArrayRef;

namespace nicolo {
namespace {

/// The inverse of rt::orderedKey.
float valueOf(uint32_t key) {
  // No value has the key of negative zero, so the next one down is the last in its range.
  key -= key == rt::orderedKey(0) - 1;
  return std::bit_cast<float>(key >> 31 ? key ^ 0x80000000 : ~key);
}

struct PlacedTest {
  rt::CrownTest test;
  rt::KeyColumn column;
  size_t tree;
};

/// The last key of each range of values that the tests cannot tell apart. NaN has the last range.
std::vector<uint32_t> boundsOf(ArrayRef<PlacedTest> tests, ArrayRef<float> categories) {
  std::vector<uint32_t> bounds{rt::orderedKey(INFINITY), ~0U};
  for (const auto &[test, column, tree] : tests) {
    if (column.firstCategory < 0) {
      bounds.push_back(test.threshold);
      continue;
    }
    for (int32_t bit : llvm::seq(rt::KeyColumn::categoryCount - 1))
      if (test.mask >> bit & 1) {
        uint32_t key = rt::orderedKey(categories[column.firstCategory + bit]);
        bounds.insert(bounds.end(), {key - 1, key});
      }
  }
  llvm::sort(bounds);
  bounds.erase(llvm::unique(bounds), bounds.end());
  return bounds;
}

void addFeature(ForestPanels &tables, int32_t feature, ArrayRef<PlacedTest> tests,
                ArrayRef<float> categories) {
  std::vector<uint32_t> bounds = boundsOf(tests, categories);
  tables.features.push_back({feature, uint32_t(tables.bounds.size()), uint32_t(bounds.size())});
  llvm::append_range(tables.bounds, bounds);
  tables.bins.resize(tables.bounds.size());
  for (size_t group = 0; !tests.empty(); ++group) {
    ArrayRef<PlacedTest> own = tests.take_while(
        [&](const PlacedTest &each) { return each.tree / rt::groupTrees == group; });
    tests = tests.drop_front(own.size());
    if (own.empty())
      continue;
    for (auto [bound, bin] :
         llvm::zip(bounds, llvm::MutableArrayRef(tables.bins).take_back(bounds.size()))) {
      rt::GroupExits left;
      left.fill(~0U);
      for (const auto &[test, column, tree] : own)
        if ((column.keyOf(valueOf(bound), categories.data()) & test.mask) > test.threshold)
          left[tree % rt::groupTrees] &= test.exitsLeft;
      if (left != tables.exitsLeft.back())
        tables.exitsLeft.push_back(left);
      bin.vectors[group] = tables.exitsLeft.size() - 1 - tables.panels.back().firstVector;
    }
  }
}

} // namespace

std::optional<ForestPanels> buildPanels(ArrayRef<rt::Crown> crowns, ArrayRef<rt::CrownTest> tests,
                                        ArrayRef<rt::KeyColumn> columns,
                                        ArrayRef<float> categories) {
  if (llvm::any_of(crowns, [](const rt::Crown &crown) { return crown.isDeep; }))
    return std::nullopt;
  ForestPanels tables;
  for (size_t first = 0; first < crowns.size(); first += rt::panelTrees) {
    std::map<int32_t, std::vector<PlacedTest>> byFeature;
    for (auto [tree, crown] : llvm::enumerate(crowns.drop_front(first).take_front(rt::panelTrees)))
      for (const rt::CrownTest &test : tests.slice(crown.firstTest, crown.testCount)) {
        const rt::KeyColumn &column = columns[test.column / rt::columnStride - 1];
        byFeature[column.feature].push_back({test, column, tree});
      }
    if (byFeature.size() > rt::mostPanelFeatures)
      return std::nullopt;
    tables.panels.push_back({uint32_t(tables.features.size()), uint32_t(byFeature.size()),
                             uint32_t(tables.exitsLeft.size())});
    // The first vector is that of a group with no test of a feature.
    tables.exitsLeft.emplace_back().fill(~0U);
    for (const auto &[feature, own] : byFeature)
      addFeature(tables, feature, own, categories);
    if (tables.exitsLeft.size() - tables.panels.back().firstVector > UINT16_MAX)
      return std::nullopt;
  }
  return tables;
}

} // namespace nicolo
