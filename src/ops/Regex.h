// Regular expressions in RE2's syntax, as trees over sets of code points.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <vector>

namespace nicolo {

/// The ascending code points at which a set starts and stops, by turns.
using CodePoints = std::vector<int32_t>;
constexpr int32_t codePointCount = 0x110000;

bool contains(const CodePoints &set, int32_t point);
/// What \w matches.
CodePoints wordCharacters();

/// Only what a pattern matches is kept: neither its groups nor whether it is greedy.
struct Regex {
  enum Kind : uint8_t {
    Sequence,
    Choice,
    Repeat,
    Character,
    // Assertions.
    TextStart,
    TextEnd,
    LineStart,
    LineEnd,
    WordBoundary,
    NoWordBoundary,
  };
  static constexpr int unbounded = -1;

  Kind kind = Sequence;
  std::vector<Regex> parts = {};
  CodePoints characters = {};
  int least = 0, most = 0;
};

/// Throws an Error if RE2 would not take `text`.
Regex parseRegex(llvm::StringRef text);

/// The words of an automaton as rt::AutomatonHeader describes it. Throws if it would be huge.
std::vector<int32_t> buildAutomaton(const Regex &pattern);

} // namespace nicolo
