// Turns a pattern into a deterministic automaton, by Thompson's and then the subset construction.
#include "ops/Regex.h"

#include "../runtime/kernels/Dictionary.h"
#include "core/Error.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/Sequence.h"

#include <map>
#include <set>

namespace nicolo {
namespace {

/// Bounds both the table and the time to build it.
constexpr int64_t mostWork = int64_t(1) << 25, mostMoves = int64_t(1) << 22;

/// What assertions can tell of a character.
enum class Neighbor : uint8_t { Edge, Newline, Word, Other };

bool holds(Regex::Kind assertion, Neighbor before, Neighbor after) {
  switch (assertion) {
  case Regex::TextStart: return before == Neighbor::Edge;
  case Regex::TextEnd: return after == Neighbor::Edge;
  case Regex::LineStart: return before <= Neighbor::Newline;
  case Regex::LineEnd: return after <= Neighbor::Newline;
  default:
    return ((before == Neighbor::Word) != (after == Neighbor::Word)) ==
           (assertion == Regex::WordBoundary);
  }
}

class AutomatonBuilder {
public:
  std::vector<int32_t> build(const Regex &pattern) {
    int32_t entry = add(pattern, accepting);
    classify();
    stateOf({}, Neighbor::Edge);
    for (size_t each : llvm::seq(examples.size()))
      words.push_back(stateOf({entry}, neighborOf(each)));
    for (size_t done = 0; done < states.size(); ++done)
      for (size_t each : llvm::seq(examples.size()))
        words.push_back(move(*states[done], each));
    return std::move(words);
  }

private:
  /// Needs a character or an assertion, unless `test` is null, and goes on to all of `next`.
  struct Step {
    const Regex *test = nullptr;
    std::vector<int32_t> next;
  };
  using State = std::pair<std::vector<int32_t>, Neighbor>;
  static constexpr int32_t accepting = 0;

  void spend() {
    if (++work > mostWork || std::ssize(words) > mostMoves)
      throw Error("the pattern is too complex: its automaton has too many states");
  }

  int32_t addStep(const Regex *test, std::vector<int32_t> next) {
    spend();
    steps.push_back({test, std::move(next)});
    return static_cast<int32_t>(steps.size() - 1);
  }

  /// The step that matches `pattern` and then goes on to `next`.
  int32_t add(const Regex &pattern, int32_t next) {
    switch (pattern.kind) {
    case Regex::Sequence:
      for (const Regex &part : llvm::reverse(pattern.parts))
        next = add(part, next);
      return next;
    case Regex::Choice: {
      std::vector<int32_t> entries;
      entries.reserve(pattern.parts.size());
      for (const Regex &part : pattern.parts)
        entries.push_back(add(part, next));
      return addStep(nullptr, entries);
    }
    case Regex::Repeat: {
      int32_t entry = addStep(nullptr, {next});
      if (pattern.most == Regex::unbounded) {
        int32_t body = add(pattern.parts[0], entry);
        steps[entry].next.push_back(body);
      }
      for (int count = pattern.least; count < pattern.most; ++count)
        entry = addStep(nullptr, {add(pattern.parts[0], entry), next});
      for (int count = 0; count < pattern.least; ++count)
        entry = add(pattern.parts[0], entry);
      return entry;
    }
    default: return addStep(&pattern, {next});
    }
  }

  /// Groups the code points that no step tells apart, and writes the header and the ranges.
  void classify() {
    std::set<CodePoints> sets{letters, {'\n', '\n' + 1}};
    for (const Step &step : steps)
      if (step.test)
        sets.insert(step.test->characters);
    std::set<int32_t> edges{0};
    for (const CodePoints &set : sets)
      edges.insert(set.begin(), set.end());

    rt::AutomatonHeader header{};
    std::map<std::vector<bool>, int32_t> classes;
    std::vector<int32_t> rangeClasses;
    for (int32_t edge : edges) {
      std::vector<bool> memberships;
      for (const CodePoints &set : sets) {
        spend();
        memberships.push_back(contains(set, edge));
      }
      auto [entry, isNew] = classes.try_emplace(memberships, examples.size());
      if (isNew)
        examples.push_back(edge);
      rangeClasses.push_back(entry->second);
      std::ranges::fill(std::span(header.asciiClasses).subspan(std::min(edge, 128)), entry->second);
    }
    words = {static_cast<int32_t>(examples.size()), static_cast<int32_t>(edges.size())};
    llvm::append_range(words, header.asciiClasses);
    llvm::append_range(words, edges);
    llvm::append_range(words, rangeClasses);
  }

  Neighbor neighborOf(size_t each) const {
    return each == 0                           ? Neighbor::Edge
           : examples[each] == '\n'            ? Neighbor::Newline
           : contains(letters, examples[each]) ? Neighbor::Word
                                               : Neighbor::Other;
  }

  int32_t stateOf(std::vector<int32_t> pending, Neighbor before) {
    llvm::sort(pending);
    pending.erase(llvm::unique(pending), pending.end());
    auto [entry, isNew] = rows.try_emplace({pending, pending.empty() ? Neighbor::Edge : before},
                                           states.size() * examples.size());
    if (isNew)
      states.push_back(&entry->first);
    return entry->second;
  }

  /// Assertions look one character ahead, so the steps that need none are followed only now.
  int32_t move(const State &state, size_t each) {
    std::vector<int32_t> open = state.first, reached;
    llvm::SmallDenseSet<int32_t, 32> seen;
    while (!open.empty()) {
      spend();
      int32_t at = open.back();
      open.pop_back();
      if (!seen.insert(at).second)
        continue;
      const auto &[test, next] = steps[at];
      if (test && test->kind == Regex::Character) {
        if (each > 0 && contains(test->characters, examples[each]))
          llvm::append_range(reached, next);
      } else if (!test || holds(test->kind, state.second, neighborOf(each))) {
        llvm::append_range(open, next);
      }
    }
    return 2 * stateOf(reached, neighborOf(each)) + seen.contains(accepting);
  }

  const CodePoints letters = wordCharacters();
  std::vector<Step> steps{1};
  std::vector<int32_t> examples{-1}; ///< a code point of each class
  std::map<State, int32_t> rows;
  std::vector<const State *> states;
  std::vector<int32_t> words;
  int64_t work = 0;
};

} // namespace

std::vector<int32_t> buildAutomaton(const Regex &pattern) {
  return AutomatonBuilder().build(pattern);
}

} // namespace nicolo
