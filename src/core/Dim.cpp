// The canonical form of symbolic integers: sums of products of atoms.
#include "core/Dim.h"

#include "core/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StableHashing.h"
#include "llvm/Support/MathExtras.h"

#include <compare>

namespace nicolo {

struct Dim::Sum {
  std::vector<Term> terms;
  uint64_t hash = 0;
};

namespace {

using AtomRef = std::shared_ptr<const Atom>;

/// A product of sums has exponentially many terms. Those of real models have a few dozen.
constexpr size_t mostTerms = 4096;

int64_t wrappingAdd(int64_t a, int64_t b) { return int64_t(uint64_t(a) + uint64_t(b)); }
int64_t wrappingMul(int64_t a, int64_t b) { return int64_t(uint64_t(a) * uint64_t(b)); }

int64_t saturatingMul(int64_t a, int64_t b) {
  int64_t result = 0;
  bool unbounded = a == INT64_MIN || a == INT64_MAX || b == INT64_MIN || b == INT64_MAX;
  if (a != 0 && b != 0 && (unbounded || llvm::MulOverflow(a, b, result)))
    return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
  return result;
}

Range operator*(Range a, Range b) {
  auto [low, high] = std::minmax({saturatingMul(a.low, b.low), saturatingMul(a.low, b.high),
                                  saturatingMul(a.high, b.low), saturatingMul(a.high, b.high)});
  return {low, high};
}

Range operator+(Range a, Range b) {
  Range sum{};
  if (a.low == INT64_MIN || b.low == INT64_MIN || llvm::AddOverflow(a.low, b.low, sum.low))
    sum.low = INT64_MIN;
  if (a.high == INT64_MAX || b.high == INT64_MAX || llvm::AddOverflow(a.high, b.high, sum.high))
    sum.high = INT64_MAX;
  return sum;
}

auto sortKey(const AtomRef &atom) { return std::tuple(atom->kind, atom->id, atom->hash); }

bool sameAtom(const AtomRef &a, const AtomRef &b) {
  return a == b || (sortKey(a) == sortKey(b) && a->operands == b->operands);
}

bool sameFactors(const Term &a, const Term &b) {
  return std::ranges::equal(a.factors, b.factors, sameAtom);
}

uint32_t bitOf(AtomKind kind) { return 1U << static_cast<unsigned>(kind); }

void printAtom(llvm::raw_ostream &os, const Atom &atom) {
  static constexpr const char *names[] = {"s",   "v",   "i",   "j",    "l",     "?",        "div",
                                          "mod", "min", "max", "less", "equal", "broadcast"};
  os << names[static_cast<size_t>(atom.kind)];
  if (!atom.isSymbol()) {
    os << '(';
    llvm::interleaveComma(atom.operands, os);
    os << ')';
  } else if (atom.kind != AtomKind::Unknown) {
    os << atom.id;
  }
}

} // namespace

Dim Dim::ofAtom(AtomKind kind, int64_t id, std::vector<Dim> operands, Range range) {
  Atom atom{kind, id, std::move(operands), range, 0, 1, bitOf(kind)};
  atom.hash = llvm::stable_hash_combine(static_cast<uint64_t>(kind), id);
  for (const Dim &operand : atom.operands) {
    atom.hash = llvm::stable_hash_combine(atom.hash, operand.hash());
    if (atom.isSymbol())
      continue;
    atom.complexity += operand.complexity();
    for (const Term &term : operand.terms())
      for (const AtomRef &factor : term.factors)
        atom.kinds |= factor->kinds;
  }
  return ofTerms({{1, {std::make_shared<const Atom>(std::move(atom))}}});
}

Dim Dim::ofTerms(std::vector<Term> terms, int64_t offset) {
  for (Term &term : terms)
    std::ranges::sort(term.factors, {}, sortKey);
  std::ranges::sort(terms, [](const Term &a, const Term &b) {
    return std::ranges::lexicographical_compare(a.factors, b.factors, {}, sortKey, sortKey);
  });
  Dim dim = offset;
  Sum sum;
  for (Term &term : terms) {
    if (term.factors.empty())
      dim.offset = wrappingAdd(dim.offset, term.coefficient);
    else if (!sum.terms.empty() && sameFactors(sum.terms.back(), term))
      sum.terms.back().coefficient = wrappingAdd(sum.terms.back().coefficient, term.coefficient);
    else
      sum.terms.push_back(std::move(term));
  }
  std::erase_if(sum.terms, [](const Term &term) { return term.coefficient == 0; });
  for (const Term &term : sum.terms) {
    sum.hash = llvm::stable_hash_combine(sum.hash, term.coefficient);
    for (const AtomRef &factor : term.factors)
      sum.hash = llvm::stable_hash_combine(sum.hash, factor->hash);
  }
  if (!sum.terms.empty())
    dim.sum = std::make_shared<const Sum>(std::move(sum));
  return dim;
}

Dim Dim::symbol(AtomKind kind, int64_t id) {
  bool isExtent = kind == AtomKind::Size || kind == AtomKind::Axis;
  return ofAtom(kind, id, {}, isExtent ? Range{0, maxExtent} : Range{INT64_MIN, INT64_MAX});
}

Dim Dim::loop(int64_t id, const Dim &extent) {
  return ofAtom(AtomKind::Loop, id, {extent}, {0, std::max<int64_t>(extent.range().high, 1) - 1});
}

llvm::ArrayRef<Term> Dim::terms() const {
  return sum ? llvm::ArrayRef(sum->terms) : llvm::ArrayRef<Term>();
}

const Atom *Dim::atom() const {
  if (offset != 0 || terms().size() != 1)
    return nullptr;
  const Term &term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

Range Dim::range() const {
  Range total{offset, offset};
  for (const Term &term : terms()) {
    Range range{term.coefficient, term.coefficient};
    for (const AtomRef &factor : term.factors)
      range = range * factor->range;
    total = total + range;
  }
  return total;
}

int64_t Dim::complexity() const {
  int64_t total = 0;
  for (const Term &term : terms())
    for (const AtomRef &factor : term.factors)
      total += factor->complexity;
  return total;
}

uint64_t Dim::hash() const { return (sum ? sum->hash : 0) + uint64_t(offset) * 0x9e3779b97f4a7c15; }

void Dim::walk(llvm::function_ref<void(const Dim &)> visit) const {
  for (const Term &term : terms())
    for (auto [index, factor] : llvm::enumerate(term.factors)) {
      visit(term.factor(index));
      if (!factor->isSymbol())
        for (const Dim &operand : factor->operands)
          operand.walk(visit);
    }
}

bool Dim::contains(AtomKind kind) const {
  return llvm::any_of(terms(), [&](const Term &term) {
    return llvm::any_of(term.factors, [&](const AtomRef &a) { return a->kinds & bitOf(kind); });
  });
}

bool Dim::contains(const Dim &atom) const {
  const AtomRef &wanted = atom.terms().front().factors.front();
  auto holds = [&](const AtomRef &factor) {
    if (sameAtom(factor, wanted))
      return true;
    return !factor->isSymbol() && (factor->kinds & bitOf(wanted->kind)) &&
           llvm::any_of(factor->operands, [&](const Dim &dim) { return dim.contains(atom); });
  };
  return llvm::any_of(terms(), [&](const Term &term) { return llvm::any_of(term.factors, holds); });
}

Dim Dim::substitute(llvm::function_ref<std::optional<Dim>(const Dim &)> replacement) const {
  auto replace = [&](const Dim &factor) {
    if (std::optional<Dim> replaced = replacement(factor))
      return *replaced;
    const Atom &atom = *factor.atom();
    if (atom.isSymbol())
      return factor;
    std::vector<Dim> operands;
    operands.reserve(atom.operands.size());
    for (const Dim &operand : atom.operands)
      operands.push_back(operand.substitute(replacement));
    return operands == atom.operands ? factor : applyFunction(atom.kind, operands);
  };
  Dim total = offset;
  for (const Term &term : terms()) {
    Dim value = term.coefficient;
    for (size_t index = 0; index < term.factors.size(); ++index)
      value *= replace(term.factor(index));
    total += value;
  }
  return total;
}

Dim Dim::substitute(const Dim &atom, const Dim &replacement) const {
  if (!contains(atom))
    return *this;
  return substitute(
      [&](const Dim &other) { return other == atom ? std::optional(replacement) : std::nullopt; });
}

std::optional<Dim> Dim::coefficient(const Dim &atom) const {
  const AtomRef &wanted = atom.terms().front().factors.front();
  std::vector<Term> found;
  for (Term term : terms()) {
    auto *at = llvm::find_if(term.factors, [&](const AtomRef &a) { return sameAtom(a, wanted); });
    bool isLinear = at != term.factors.end();
    if (isLinear)
      term.factors.erase(at);
    if (term.value().contains(atom))
      return std::nullopt;
    if (isLinear)
      found.push_back(std::move(term));
  }
  return ofTerms(std::move(found));
}

bool operator==(const Dim &a, const Dim &b) {
  if (a.offset != b.offset || a.sum == b.sum)
    return a.offset == b.offset;
  return a.hash() == b.hash() &&
         std::ranges::equal(a.terms(), b.terms(), [](const Term &x, const Term &y) {
           return x.coefficient == y.coefficient && sameFactors(x, y);
         });
}

Dim operator+(const Dim &a, const Dim &b) {
  if (!a.sum || !b.sum) {
    Dim result = a.sum ? a : b;
    result.offset = wrappingAdd(a.offset, b.offset);
    return result;
  }
  std::vector<Term> terms = a.sum->terms;
  llvm::append_range(terms, b.terms());
  return Dim::ofTerms(std::move(terms), wrappingAdd(a.offset, b.offset));
}

Dim operator*(const Dim &a, const Dim &b) {
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  if (a.terms().size() * b.terms().size() > mostTerms)
    throw Error(
        "the arithmetic on dynamic dimensions is too complex; fix some with --dim or --shape");
  std::vector<Term> terms;
  for (const Term &x : a.terms()) {
    terms.push_back({wrappingMul(x.coefficient, b.offset), x.factors});
    for (const Term &y : b.terms()) {
      terms.push_back({wrappingMul(x.coefficient, y.coefficient), x.factors});
      terms.back().factors.append(y.factors);
    }
  }
  for (const Term &y : b.terms())
    terms.push_back({wrappingMul(y.coefficient, a.offset), y.factors});
  return Dim::ofTerms(std::move(terms), wrappingMul(a.offset, b.offset));
}

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const Dim &dim) {
  if (dim.isConstant())
    return os << dim.constantTerm();
  for (auto [index, term] : llvm::enumerate(dim.terms())) {
    int64_t coefficient = term.coefficient;
    if (index > 0) {
      bool subtracts = coefficient < 0 && coefficient != INT64_MIN;
      os << (subtracts ? " - " : " + ");
      coefficient = subtracts ? -coefficient : coefficient;
    }
    if (coefficient != 1)
      os << coefficient << '*';
    llvm::interleave(term.factors, os, [&](const AtomRef &atom) { printAtom(os, *atom); }, "*");
  }
  int64_t offset = dim.constantTerm();
  if (offset < 0 && offset != INT64_MIN)
    return os << " - " << -offset;
  return offset == 0 ? os : os << " + " << offset;
}

std::string Dim::str() const {
  std::string text;
  llvm::raw_string_ostream(text) << *this;
  return text;
}

} // namespace nicolo
