// The constant tables of strings and keys that the compiler builds and kernels read in place.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace nicolo::rt {

/// `count` + 1 offsets, and then the text that they point into.
struct StringTable {
  const char *bytes;
  int64_t count;

  std::string_view operator[](int64_t index) const {
    int64_t bounds[2];
    std::memcpy(bounds, bytes + index * sizeof(int64_t), sizeof(bounds));
    return {bytes + (count + 1) * sizeof(int64_t) + bounds[0], size_t(bounds[1] - bounds[0])};
  }
};

/// A key that is not text is the bytes of its value.
template <typename T> std::string_view bytesOf(const T &value) {
  return {reinterpret_cast<const char *>(&value), sizeof(T)};
}

/// A hash table with linear probing.
struct Dictionary {
  /// Positions in `keys`, or -1. Their number is a power of two, and some are free.
  std::span<const int32_t> slots;
  StringTable keys;

  /// The slot that holds `key`, or else the free one that it would take.
  [[gnu::always_inline]] size_t slotOf(std::string_view key) const {
    uint64_t hash = key.size(), word = 0;
    auto mix = [&] { hash = (hash ^ hash >> 32 ^ word) * 0x9E3779B97F4A7C15; };
    size_t next = 0;
    for (; next + sizeof word <= key.size(); next += sizeof word) {
      std::memcpy(&word, key.data() + next, sizeof word);
      mix();
    }
    for (word = 0; next < key.size(); ++next)
      word = word << 8 | static_cast<uint8_t>(key[next]);
    mix();
    // Only the top bits depend on all of the last word.
    for (hash >>= 1 + std::countl_zero(slots.size()) - (slots.size() == 1);; ++hash)
      if (size_t at = hash & (slots.size() - 1); slots[at] < 0 || keys[slots[at]] == key)
        return at;
  }

  /// Inlined, the hash and the comparison of a number are a few instructions.
  [[gnu::always_inline]] int32_t find(std::string_view key) const { return slots[slotOf(key)]; }
};

/// A key in the tree of n-grams: a shorter n-gram's position, or -1, and the next token's.
struct NgramKey {
  int32_t prefix, token;
};

/// A table of case mappings starts with the offset of each block of code points, and the blocks
/// hold what to add. No letter from `casedCodePoints` on has a case.
constexpr int32_t caseBlock = 64, casedCodePoints = 0x20000;

/// A deterministic automaton over classes of code points, as a list of 32-bit words: this header,
/// `ranges` ascending first code points, the class of each range, the starting state after each
/// class, and a row of `classes` moves for each state. Class 0 is either end of the text.
///
/// A state is the offset of its row, and state 0 is dead. A move is twice the next state, plus 1 if
/// the text before this code point matches.
struct AutomatonHeader {
  int32_t classes, ranges;
  int32_t asciiClasses[128];
};

} // namespace nicolo::rt
