// The records in which the compiler hands decision forests to their kernels.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace nicolo::rt {

/// Numbered as in ONNX's TreeEnsemble.
enum class Aggregate : uint8_t { Average, Sum, Min, Max };

/// A reference to a node is the position of a Branch, or the complement of a leaf's number.
struct Branch {
  enum Test : uint16_t { AtMost, Below, Member };

  double threshold;
  int32_t feature;
  Test test;
  uint16_t missingPasses;
  int32_t children[2];              ///< if the test fails, and if it passes
  int32_t firstMember, memberCount; ///< in ascending order
};

struct Vote {
  double weight;
  int64_t target;
};

/// The tuned kernel first turns each row into unsigned keys, so that every test of a tree, whatever
/// it does with missing values, is `(key & mask) > threshold`.
///
/// It takes a tile of rows at a time, and stores their keys by column. Column 0 is all zeros.
constexpr uint32_t tileRows = 256, columnStride = tileRows + 16;

/// A key that keeps the order of floats, and is neither 0 nor all ones.
inline uint32_t orderedKey(float value) {
  auto bits = __builtin_bit_cast(uint32_t, value + 0.0F); // without negative zero
  return bits ^ (static_cast<uint32_t>(static_cast<int32_t>(bits) >> 31) | 0x80000000);
}

/// A key is either the orderedKey, or has a bit for each category that the value equals.
struct KeyColumn {
  static constexpr int32_t categoryCount = 32;

  int32_t feature;
  uint32_t missingKey;
  int32_t firstCategory; ///< or -1

  [[gnu::always_inline]] uint32_t keyOf(float value, const float *categories) const {
    uint32_t key = orderedKey(value);
    if (categories && firstCategory >= 0) {
      key = 0;
      for (int32_t bit = 0; bit < categoryCount; ++bit)
        key |= uint32_t{value == categories[firstCategory + bit]} << bit;
    }
    return __builtin_isnan(value) ? missingKey : key;
  }
};

/// The top of a tree, with at most 32 ways out, is its crown. Each test there that passes rules out
/// the exits on its failing side, and a row takes the first one that is left.
struct CrownTest {
  uint32_t column, mask, threshold, exitsLeft;
};

struct Crown {
  uint32_t firstTest, testCount;
  uint32_t firstExit; ///< exits are leaves' numbers, or nodes if the tree is deep
  uint32_t isDeep;
};

/// A single row takes the crowns a panel at a time. It finds the bin of each feature, and that
/// names, for each group of trees, a vector of the exits that all their tests of the feature leave.
constexpr uint32_t groupTrees = 16, panelTrees = 512, mostPanelFeatures = 160;

struct Panel {
  uint32_t firstFeature, featureCount, firstVector;
};

/// Each bin has a bound: its last orderedKey, or all ones for missing values.
struct BinnedFeature {
  int32_t feature;
  uint32_t firstBin, binCount;
};

using GroupExits = std::array<uint32_t, groupTrees>;

struct Bin {
  uint16_t vectors[panelTrees / groupTrees];
};

/// Below the crown a node is an offset into a list of words, where two siblings have their fields
/// side by side. `next` is the first child, and the second is one further. A leaf has column 0, its
/// number as the threshold, and itself as `next`. Only a forest with categories has masks.
enum NodeField : uint8_t { ThresholdField = 0, ColumnField = 2, NextField = 4, MaskField = 6 };

/// Where leaves vote for several targets, each has a row of weights, padded to a multiple of this.
constexpr int64_t voteLanes = 4;

/// Where some records lie, from the start of the ForestHeader.
template <typename T> struct Section {
  uint64_t offset, count;

  std::span<const T> in(const void *header) const {
    return {reinterpret_cast<const T *>(static_cast<const char *>(header) + offset), count};
  }
};

/// The tuned kernel's tables are one constant, since each operand of a call adds to a short run.
struct ForestHeader {
  int64_t width;
  Section<KeyColumn> columns;
  Section<float> categories;
  Section<uint32_t> roots, exits, nodes, bounds;
  Section<Crown> crowns;
  Section<CrownTest> tests;
  Section<Vote> votes;     ///< one for each leaf,
  Section<double> weights; ///< or else a row for each
  Section<Panel> panels;
  Section<BinnedFeature> binned;
  Section<Bin> bins;
  Section<GroupExits> vectors;
};

} // namespace nicolo::rt
