// Kernels that select and sort by integer keys or flags.
#include "Call.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <numeric>
#include <string_view>

namespace nicolo::rt {
namespace {

struct Candidate {
  int64_t key, position;
  /// The best comes first, and of equals the earliest.
  bool operator<(const Candidate &other) const {
    return key != other.key ? key > other.key : position < other.position;
  }
};

/// Visits the keys from `next` on that beat `bar`, which `take` may raise. Few do, so most blocks
/// are passed over with vector comparisons.
template <typename Key, typename Take>
void forEachAbove(std::span<const Key> keys, size_t next, const Key &bar, Take take) {
  constexpr size_t block = 16;
  for (; next < keys.size(); next += block) {
    size_t end = std::min(next + block, keys.size());
    int beats = end - next < block;
    if (!beats)
      for (size_t lane = 0; lane < block; ++lane)
        beats |= keys[next + lane] > bar;
    if (!beats)
      continue;
    uint32_t lanes = 0;
    for (size_t at = end; at-- > next;)
      lanes = 2 * lanes + (keys[at] > bar);
    for (; lanes; lanes &= lanes - 1)
      take(next + std::countr_zero(lanes));
  }
}

/// Keeps the best few in order, and inserts without a branch that could be mispredicted.
template <typename Key, size_t Room>
void selectFew(std::span<const Key> keys, std::span<int64_t> best) {
  Key top[Room];
  int64_t positions[Room];
  std::fill_n(top, Room, std::numeric_limits<Key>::min());
  std::fill_n(positions, Room, -1);
  auto insert = [&](size_t at) {
    Key key = keys[at];
    auto position = static_cast<int64_t>(at);
    bool moves = false;
#pragma unroll
    for (size_t place = 0; place < Room; ++place) {
      moves |= (key > top[place]) | (positions[place] < 0);
      Key keyMask = (key ^ top[place]) & -Key(moves);
      int64_t positionMask = (position ^ positions[place]) & -int64_t(moves);
      key ^= keyMask, top[place] ^= keyMask;
      position ^= positionMask, positions[place] ^= positionMask;
    }
  };
  size_t first = std::min(keys.size(), std::max<size_t>(Room, 16));
  for (size_t at = 0; at < first; ++at)
    insert(at);
  forEachAbove(keys, first, top[Room - 1], insert);
  std::copy_n(positions, best.size(), best.begin());
}

/// Collects the keys that beat the k-th best so far, and thins them out whenever `room` is full.
template <typename Key>
void selectBest(std::span<const Key> keys, std::span<Candidate> room, std::span<int64_t> best) {
  if (best.size() <= 1)
    return selectFew<Key, 1>(keys, best);
  if (best.size() <= 2)
    return selectFew<Key, 2>(keys, best);
  if (best.size() <= 5)
    return selectFew<Key, 5>(keys, best);
  if (best.size() <= 10)
    return selectFew<Key, 10>(keys, best);
  size_t count = 0;
  Key bar = 0;
  auto thin = [&] {
    std::nth_element(room.begin(), room.begin() + best.size() - 1, room.begin() + count);
    count = best.size();
    bar = static_cast<Key>(room[count - 1].key);
  };
  for (; count < room.size(); ++count)
    room[count] = {keys[count], int64_t(count)};
  thin();
  forEachAbove(keys, room.size(), bar, [&](size_t at) {
    room[count++] = {keys[at], int64_t(at)};
    if (count == room.size())
      thin();
  });
  thin();
  std::sort(room.begin(), room.begin() + count);
  std::ranges::transform(room.first(count), best.begin(), &Candidate::position);
}

std::string_view textOf(const nicolo_string *text) {
  return text ? std::string_view(text->data, text->size) : std::string_view();
}

std::strong_ordering compareRows(const Value &rows, int64_t a, int64_t b) {
  int64_t width = rows.shape[1];
  auto *numbers = static_cast<const int64_t *>(rows.data);
  auto *texts = static_cast<const nicolo_string *const *>(rows.data);
  for (int64_t x = a * width, y = b * width; x < (a + 1) * width; ++x, ++y) {
    std::strong_ordering order = rows.element_type == NICOLO_STRING
                                     ? textOf(texts[x]) <=> textOf(texts[y])
                                     : numbers[x] <=> numbers[y];
    if (std::is_neq(order))
      return order;
  }
  return std::strong_ordering::equal;
}

/// Puts the numbers of the rows in `order`, with equal rows as they came.
void sortRows(const Call &call, const Value &rows, std::span<int64_t> order) {
  if (rows.element_type == NICOLO_STRING || rows.shape[1] != 1) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](int64_t a, int64_t b) {
      std::strong_ordering result = compareRows(rows, a, b);
      return std::is_eq(result) ? a < b : std::is_lt(result);
    });
    return;
  }
  // A radix sort, over the bytes of the distance from the least key.
  std::span keys = rows.elements<const int64_t>();
  std::span spare = call.push<int64_t>(std::ssize(order)), from = order, to = spare;
  std::iota(order.begin(), order.end(), 0);
  int64_t least = keys.empty() ? 0 : std::ranges::min(keys);
  auto distance = [&](int64_t key) { return uint64_t(key) - uint64_t(least); };
  uint64_t farthest = keys.empty() ? 0 : distance(std::ranges::max(keys));
  for (int shift = 0; shift < 64 && farthest >> shift; shift += 8, std::swap(from, to)) {
    size_t starts[257] = {};
    for (int64_t key : keys)
      ++starts[(distance(key) >> shift & 255) + 1];
    std::partial_sum(starts, starts + 257, starts);
    for (int64_t row : from)
      to[starts[distance(keys[row]) >> shift & 255]++] = row;
  }
  if (from.data() != order.data())
    std::ranges::copy(from, order.begin());
  nicolo_rt_pop(&call.context, spare.data());
}

} // namespace

/// (bool[n], how many are true) -> the positions of those
NICOLO_KERNEL(true_positions) {
  std::span flags = call.inputs[0]->elements<const uint8_t>();
  int64_t count = call.integer(1), found = 0;
  call.outputs[0] = newTensor(call.context, NICOLO_INT64, {&count, 1});
  int64_t *positions = call.outputs[0]->elements<int64_t>().data();
  size_t at = 0;
  for (uint64_t word = 0; at + sizeof word <= flags.size() && found + 8 <= count; at += 8) {
    std::memcpy(&word, &flags[at], sizeof word);
    for (size_t lane = 0; word && lane < 8; ++lane) {
      positions[found] = int64_t(at + lane);
      found += flags[at + lane] != 0;
    }
  }
  for (; at < flags.size() && found < count; ++at)
    if (flags[at])
      positions[found++] = int64_t(at);
}

/// (int32 or int64 [..., n], k <= n) -> the positions [..., k] of the greatest, in order
NICOLO_KERNEL(top_k) {
  const Value &keys = *call.inputs[0];
  int64_t length = keys.dims().back(), k = call.integer(1);
  std::span shape = call.push<int64_t>(keys.rank);
  std::ranges::copy(keys.dims(), shape.begin());
  shape.back() = k;
  call.outputs[0] = newTensor(call.context, NICOLO_INT64, shape);
  nicolo_rt_pop(&call.context, shape.data());
  std::span best = call.outputs[0]->elements<int64_t>();
  if (best.empty())
    return;

  size_t capacity = std::min(length, 2 * k + 8);
  auto run = [&]<typename Key>(std::span<const Key> all) {
    call.parallel(std::ssize(best) / k, std::ssize(all) + 50 * std::ssize(best),
                  int64_t(capacity * sizeof(Candidate)), [&](int64_t row, void *scratch) {
                    selectBest(all.subspan(row * length, length),
                               {static_cast<Candidate *>(scratch), capacity},
                               best.subspan(row * k, k));
                  });
  };
  if (keys.element_type == NICOLO_INT32)
    run(keys.elements<const int32_t>());
  else
    run(keys.elements<const int64_t>());
}

/// (int64 or string [n, width], sorted) -> each distinct row's first position, the distinct row
/// that each row is, and how often each occurs
NICOLO_KERNEL(unique) {
  const Value &rows = *call.inputs[0];
  std::span order = call.push<int64_t>(rows.shape[0]);
  sortRows(call, rows, order);

  std::span runs = call.push<std::span<int64_t>>(rows.shape[0]);
  int64_t count = 0;
  for (size_t start = 0, end = 1; end <= order.size(); ++end)
    if (end == order.size() || std::is_neq(compareRows(rows, order[start], order[end]))) {
      runs[count++] = order.subspan(start, end - start);
      start = end;
    }
  runs = runs.first(count);
  if (!call.integer(1))
    std::ranges::sort(runs, {}, [](std::span<int64_t> run) { return run[0]; });

  auto output = [&](int number, int64_t size) {
    call.outputs[number] = newTensor(call.context, NICOLO_INT64, {&size, 1});
    return call.outputs[number]->elements<int64_t>();
  };
  std::span firsts = output(0, count), inverse = output(1, rows.shape[0]);
  std::span counts = output(2, count);
  for (int64_t number = 0; number < count; ++number) {
    firsts[number] = runs[number][0];
    counts[number] = std::ssize(runs[number]);
    for (int64_t row : runs[number])
      inverse[row] = number;
  }
  nicolo_rt_pop(&call.context, order.data());
}

} // namespace nicolo::rt
