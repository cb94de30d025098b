// The fast kernel for decision forests: bit vectors across rows for the top of each tree, and many
// walks at once for the rest. Neither branches on the data.
#include "Call.h"
#include "ForestTables.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

// Each instruction set gets its own copy of the code, by inlining into a function for that target.
#define INLINED [[gnu::always_inline]]

namespace nicolo::rt {
namespace {

using Keys [[gnu::vector_size(64)]] = uint32_t;
using Weights [[gnu::vector_size(voteLanes * 8), gnu::aligned(8)]] = double;

constexpr uint32_t keyLanes = sizeof(Keys) / 4, blockVectors = 4;
constexpr uint32_t blockRows = keyLanes * blockVectors;
/// With fewer rows, a block would be mostly empty, so each row takes many trees at once instead.
constexpr int64_t fewestRowsForBlocks = 12;

/// Where a walk is, and the row (or tree) that it is for.
struct Walk {
  uint32_t node, owner;
};

struct Problem {
  const float *x;
  int64_t rows, features, rowsPerTask;
  std::span<const KeyColumn> columns;
  const float *categories;
  std::span<const uint32_t> roots;
  const Crown *crowns;
  const CrownTest *tests;
  const uint32_t *exits, *nodes;
  std::span<const Vote> votes;
  const double *leafWeights;
  int64_t width;
  double *scores;
  std::span<const Panel> panels;
  const BinnedFeature *binned;
  const uint32_t *bounds;
  const Bin *bins;
  const Keys *vectors;
};

struct Scratch {
  Keys exitsLeft[std::max(tileRows, panelTrees) / keyLanes];
  const Bin *bins[mostPanelFeatures];
  uint32_t leaves[tileRows];
  Walk walks[tileRows + keyLanes];
};

template <bool HasCategories> struct Worker : Problem {
  Scratch &scratch;
  uint32_t *keys;

  INLINED void makeKeys(const float *first, uint32_t count) const {
    std::fill_n(keys, count, 0);
    uint32_t *next = keys;
    for (KeyColumn column : columns) {
      next += columnStride;
      for (uint32_t row = 0; row < count; ++row)
        next[row] = column.keyOf(first[row * features + column.feature],
                                 HasCategories ? categories : nullptr);
    }
  }

  /// The rows that fill up the last block have stale keys, and nobody reads their results.
  INLINED void passCrown(const Crown &crown, uint32_t count) const {
    for (uint32_t block = 0; block < count; block += blockRows) {
      Keys left[blockVectors];
      std::ranges::fill(left, ~Keys{});
      for (CrownTest test : std::span(tests + crown.firstTest, crown.testCount)) {
        const auto *column = reinterpret_cast<const Keys *>(keys + test.column + block);
        for (uint32_t part = 0; part < blockVectors; ++part) {
          Keys key = HasCategories ? column[part] & test.mask : column[part];
          left[part] = key > test.threshold ? left[part] & test.exitsLeft : left[part];
        }
      }
      std::ranges::copy(left, scratch.exitsLeft + block / keyLanes);
    }
  }

  INLINED uint32_t exitOf(const Crown &crown, size_t lane) const {
    uint32_t left = reinterpret_cast<const uint32_t *>(scratch.exitsLeft)[lane];
    return (exits + crown.firstExit)[__builtin_ctz(left)];
  }

  INLINED size_t step(size_t node, const uint32_t *row) const {
    uint32_t key = row[nodes[node + ColumnField]];
    if (HasCategories)
      key &= nodes[node + MaskField];
    return nodes[node + NextField] + uint32_t{key > nodes[node + ThresholdField]};
  }

  /// Takes all walks a few steps on, drops those that have arrived, and repeats.
  template <bool OwnersAreRows> INLINED void finishWalks(uint32_t count) const {
    constexpr uint32_t together = OwnersAreRows ? 4 : 8, steps = 4;
    Walk *walks = scratch.walks;
    std::fill_n(walks + count, together, Walk{});
    while (count > 0) {
      for (Walk *group = walks; group < walks + count; group += together) {
        size_t at[together];
        for (uint32_t lane = 0; lane < together; ++lane)
          at[lane] = group[lane].node;
#pragma unroll
        for (uint32_t turn = 0; turn < steps * together; ++turn) {
          uint32_t lane = turn % together;
          at[lane] = step(at[lane], OwnersAreRows ? keys + group[lane].owner : keys);
        }
        for (uint32_t lane = 0; lane < together; ++lane)
          group[lane].node = at[lane];
      }
      uint32_t kept = 0;
      for (Walk walk : std::span(walks, count)) {
        scratch.leaves[walk.owner] = nodes[walk.node + ThresholdField];
        walks[kept] = walk;
        kept += nodes[walk.node + ColumnField] != 0;
      }
      count = kept;
    }
  }

  /// Adds the votes of `count` leaves to rows of scores that are `stride` apart.
  template <typename LeafAt>
  INLINED void addVotes(double *row, int64_t stride, uint32_t count, LeafAt leafAt) const {
    // On Zen 3, a store whose address waits for a vote holds up the loads after it. So a sole
    // target is not looked up, and else several votes are read before any is added.
    if (width == 1) {
#pragma unroll 4
      for (uint32_t index = 0; index < count; ++index, row += stride)
        *row += votes[leafAt(index)].weight;
      return;
    }
    if (!votes.empty()) {
      constexpr uint32_t together = 8;
      uint32_t index = 0;
      auto add = [&](Vote vote) { std::exchange(row, row + stride)[vote.target] += vote.weight; };
      while (index + together <= count) {
        Vote read[together];
        for (Vote &vote : read)
          vote = votes[leafAt(index++)];
        std::ranges::for_each(read, add);
      }
      while (index < count)
        add(votes[leafAt(index++)]);
      return;
    }
    int64_t parts = width / voteLanes;
    for (uint32_t index = 0; index < count; ++index, row += stride) {
      const Weights *weights =
          reinterpret_cast<const Weights *>(leafWeights) + leafAt(index) * parts;
#pragma nounroll
      for (int64_t part = 0; part < parts; ++part)
        reinterpret_cast<Weights *>(row)[part] += weights[part];
    }
  }

  INLINED void scoreTile(double *first, uint32_t count) const {
    for (Crown crown : std::span(crowns, roots.size())) {
      passCrown(crown, count);
      if (!crown.isDeep) {
        addVotes(first, width, count, [&](uint32_t row) { return exitOf(crown, row); });
        continue;
      }
#pragma clang loop vectorize(disable)
      for (uint32_t row = 0; row < count; ++row)
        scratch.walks[row] = {exitOf(crown, row), row};
      finishWalks<true>(count);
      addVotes(first, width, count, [&](uint32_t row) { return scratch.leaves[row]; });
    }
  }

  /// Adds the votes of `count` trees to one row.
  template <typename LeafAt>
  INLINED void addToRow(double *row, uint32_t count, LeafAt leafAt) const {
    if (width > 1)
      return addVotes(row, 0, count, leafAt);
    // Several sums in registers, since one chain of additions would take longer than the trees.
    auto weight = [&](uint32_t tree) { return votes[leafAt(tree)].weight; };
    double even = 0, odd = count % 2 ? weight(count - 1) : 0;
    for (uint32_t tree = 1; tree < count; tree += 2) {
      even += weight(tree - 1);
      odd += weight(tree);
    }
    *row += even + odd;
  }

  INLINED void walkRow(double *row) const {
    for (size_t first = 0; first < roots.size(); first += tileRows) {
      uint32_t count = std::min<size_t>(roots.size() - first, tileRows);
      for (uint32_t tree = 0; tree < count; ++tree)
        scratch.walks[tree] = {roots[first + tree], tree};
      finishWalks<false>(count);
      addToRow(row, count, [&](uint32_t tree) { return scratch.leaves[tree]; });
    }
  }

  INLINED const Bin *binOf(BinnedFeature feature, const float *values) const {
    float value = values[feature.feature];
    uint32_t key = std::isnan(value) ? ~0U : orderedKey(value);
    size_t bin = feature.firstBin;
    for (size_t count = feature.binCount; count > 1; count -= count / 2)
      bin = __builtin_unpredictable(bounds[bin + count / 2 - 1] < key) ? bin + count / 2 : bin;
    return bins + bin;
  }

  INLINED void lookRowUp(const float *values, double *row) const {
    for (size_t first = 0; Panel panel : panels) {
      std::span<const Bin *> found(scratch.bins, panel.featureCount);
      for (uint32_t index = 0; index < found.size(); ++index)
        found[index] = binOf(binned[panel.firstFeature + index], values);
      uint32_t count = std::min<size_t>(roots.size() - first, panelTrees);
      const Keys *own = vectors + panel.firstVector;
      for (size_t group = 0; group * groupTrees < count; group += blockVectors) {
        Keys left[blockVectors];
        std::ranges::fill(left, ~Keys{});
        for (const Bin *bin : found)
          for (size_t part = 0; part < blockVectors; ++part)
            left[part] &= own[bin->vectors[group + part]];
        std::ranges::copy(left, scratch.exitsLeft + group);
      }
      addToRow(row, count, [&](uint32_t tree) { return exitOf(crowns[first + tree], tree); });
      first += count;
    }
  }

  INLINED void run(int64_t begin, int64_t end) const {
    for (int64_t task = begin; task < end; ++task) {
      int64_t first = task * rowsPerTask;
      auto count = static_cast<uint32_t>(std::min(rowsPerTask, rows - first));
      std::fill_n(scores + first * width, count * width, 0);
      if (rowsPerTask == 1 && !panels.empty()) {
        lookRowUp(x + first * features, scores + first * width);
        continue;
      }
      makeKeys(x + first * features, count);
      if (rowsPerTask == 1)
        walkRow(scores + first * width);
      else
        scoreTile(scores + first * width, count);
    }
  }
};

template <bool HasCategories>
INLINED inline void runTasks(const int64_t *args, int64_t begin, int64_t end, void *memory) {
  auto *scratch = static_cast<Scratch *>(memory);
  Worker<HasCategories>{*reinterpret_cast<const Problem *>(args), *scratch,
                        reinterpret_cast<uint32_t *>(scratch + 1)}
      .run(begin, end);
}

#if defined(__x86_64__)
template <bool HasCategories>
[[gnu::target("avx2,bmi")]] void runAvx2(const int64_t *args, int64_t begin, int64_t end,
                                         void *memory) {
  runTasks<HasCategories>(args, begin, end, memory);
}

template <bool HasCategories>
[[gnu::target("avx512f,avx512vl,bmi")]] void runAvx512(const int64_t *args, int64_t begin,
                                                       int64_t end, void *memory) {
  runTasks<HasCategories>(args, begin, end, memory);
}
#endif

template <bool HasCategories> Kernel kernelFor([[maybe_unused]] const Context &context) {
#if defined(__x86_64__)
  if (context.vectorBytes > 16)
    return context.vectorBytes == 64 ? runAvx512<HasCategories> : runAvx2<HasCategories>;
#endif
  return runTasks<HasCategories>;
}

} // namespace

/// (float32[rows, features], a ForestHeader and its sections) -> the sums, as float64[rows, width]
NICOLO_KERNEL(tuned_forest) {
  const Value &x = *call.inputs[0];
  const auto *tables = static_cast<const ForestHeader *>(call.inputs[1]->data);
  const int64_t shape[] = {x.shape[0], tables->width};
  call.outputs[0] = newTensor(call.context, NICOLO_FLOAT64, shape);
  // A row's sums do not depend on the tile that it falls in, and so not on the threads either.
  int64_t rows = shape[0], blocks = rows / (int64_t{blockRows} * call.context.options.threads) + 1;
  Problem problem{.x = static_cast<const float *>(x.data),
                  .rows = rows,
                  .features = x.shape[1],
                  .rowsPerTask = rows < fewestRowsForBlocks
                                     ? 1
                                     : std::min<int64_t>(blocks * blockRows, tileRows),
                  .columns = tables->columns.in(tables),
                  .categories = tables->categories.in(tables).data(),
                  .roots = tables->roots.in(tables),
                  .crowns = tables->crowns.in(tables).data(),
                  .tests = tables->tests.in(tables).data(),
                  .exits = tables->exits.in(tables).data(),
                  .nodes = tables->nodes.in(tables).data(),
                  .votes = tables->votes.in(tables),
                  .leafWeights = tables->weights.in(tables).data(),
                  .width = shape[1],
                  .scores = static_cast<double *>(call.outputs[0]->data),
                  .panels = tables->panels.in(tables),
                  .binned = tables->binned.in(tables).data(),
                  .bounds = tables->bounds.in(tables).data(),
                  .bins = tables->bins.in(tables).data(),
                  .vectors = reinterpret_cast<const Keys *>(tables->vectors.in(tables).data())};
  bool hasCategories = tables->categories.count > 0;
  nicolo_rt_launch(
      &call.context, hasCategories ? kernelFor<true>(call.context) : kernelFor<false>(call.context),
      reinterpret_cast<const int64_t *>(&problem),
      (rows + problem.rowsPerTask - 1) / problem.rowsPerTask, rows * std::ssize(problem.roots),
      int64_t(sizeof(Scratch) + (problem.columns.size() + 1) * columnStride * 4));
}

} // namespace nicolo::rt
