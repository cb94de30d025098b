// Division, comparison and the other functions of symbolic integers, with their simplifications.
#include "core/Dim.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace nicolo {
namespace {

bool isFunction(const Dim &dim, AtomKind kind) { return dim.atom() && dim.atom()->kind == kind; }

/// The terms of `dim`, with its constant as one of them.
std::vector<Term> allTerms(const Dim &dim) {
  std::vector<Term> terms = dim.terms().vec();
  if (dim.constantTerm() != 0)
    terms.push_back({dim.constantTerm(), {}});
  return terms;
}

std::optional<Term> divideTerm(Term term, const Term &divisor) {
  if (term.coefficient == INT64_MIN || term.coefficient % divisor.coefficient != 0)
    return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const auto &factor : divisor.factors) {
    auto *at = llvm::find_if(term.factors, [&](const auto &a) { return a->hash == factor->hash; });
    if (at == term.factors.end())
      return std::nullopt;
    term.factors.erase(at);
  }
  return term;
}

/// Splits a into quotient * b + rest, taking the whole multiples of b that show in its terms.
std::pair<Dim, Dim> splitMultiples(const Dim &a, const Dim &b) {
  std::vector<Term> divisor = allTerms(b);
  const Term &leading = *llvm::max_element(
      divisor, [](const Term &x, const Term &y) { return x.factors.size() < y.factors.size(); });
  Dim quotient = 0, rest = a;
  for (const Term &term : allTerms(a)) {
    std::optional<Term> part = divideTerm(term, leading);
    if (!part)
      continue;
    Dim smaller = rest - part->value() * b;
    if (allTerms(smaller).size() < allTerms(rest).size()) {
      quotient += part->value();
      rest = smaller;
    }
  }
  return {quotient, rest};
}

/// A value that the atom never exceeds, in terms of other symbols.
std::optional<Dim> symbolicLimit(const Atom &atom) {
  if (atom.kind == AtomKind::Loop && !atom.operands.empty())
    return atom.operands[0] - 1;
  if (atom.kind == AtomKind::Mod && atom.operands[1].range().low >= 0)
    return atom.operands[1] - 1;
  return std::nullopt;
}

/// Whether `dim` is provably at most zero. The search gives up once it has looked at `budget`
/// atoms.
bool neverPositive(const Dim &dim, int64_t &budget, int depth = 8) {
  if (dim.range().high <= 0)
    return true;
  if (depth == 0)
    return false;
  int64_t size = dim.complexity();
  for (const Term &term : dim.terms())
    for (size_t index = 0; index < term.factors.size(); ++index) {
      const Atom &atom = *term.factors[index];
      if (atom.operands.empty())
        continue;
      if ((budget -= size) < 0)
        return false;
      Dim factor = term.factor(index);
      std::optional<Dim> slope = dim.coefficient(factor);
      if (!slope)
        continue;
      bool rises = slope->range().low >= 0, falls = slope->range().high <= 0;
      auto holdsAt = [&](const Dim &at) {
        return neverPositive(dim + *slope * (at - factor), budget, depth / 2);
      };
      if (std::optional<Dim> limit = symbolicLimit(atom); limit && rises)
        return neverPositive(dim + *slope * (*limit - factor), budget, depth - 1);
      if (((atom.kind == AtomKind::Min && rises) || (atom.kind == AtomKind::Max && falls)) &&
          llvm::any_of(atom.operands, holdsAt))
        return true;
      // div(x, d) <= x / d, so it is enough that d times the rest, plus x, is not positive.
      if (atom.kind == AtomKind::Div && *slope == 1 && atom.operands[1].range().low >= 0 &&
          (atom.operands[1].isConstant() || atom.operands[0].contains(AtomKind::Loop)))
        return neverPositive((dim - factor - 1) * atom.operands[1] + atom.operands[0] + 1, budget,
                             depth - 1);
    }
  return false;
}

/// Whether a <= b is provable.
bool atMost(const Dim &a, const Dim &b) {
  Range x = a.range(), y = b.range();
  if (x.high <= y.low)
    return true;
  // A difference with one of int64_t's extremes, which stand for "to the end", would wrap.
  auto isExtreme = [](const Dim &dim) { return !llvm::isInt<62>(dim.constantTerm()); };
  int64_t budget = 4096;
  return !isExtreme(a) && !isExtreme(b) && neverPositive(a - b, budget);
}

bool within(const Dim &x, const Dim &extent) { return x.range().low >= 0 && atMost(x + 1, extent); }

/// The largest factor of the one-term `b` that also divides `term`.
Dim commonFactor(const Term &term, const Term &b) {
  Term common{std::gcd(term.coefficient, b.coefficient), {}};
  for (const auto &factor : b.factors) {
    common.factors.push_back(factor);
    if (!divideTerm(term, common))
      common.factors.pop_back();
  }
  return common.value();
}

/// Finds a factor g of b for which a = g * high + low with 0 <= low < g: then a / b is
/// high / (b / g), which no longer depends on low.
struct Digits {
  Dim radix, high, low, divisor;
};
std::optional<Digits> splitDigits(const Dim &a, const Dim &b) {
  std::vector<Term> divisor = allTerms(b);
  if (divisor.size() != 1 || b.range().low < 0)
    return std::nullopt;
  for (const Term &term : a.terms()) {
    if (term.coefficient == INT64_MIN)
      continue;
    Dim radix = commonFactor(term, divisor.front());
    if (radix == 1)
      continue;
    auto [high, low] = splitMultiples(a, radix);
    if (within(low, radix))
      return Digits{radix, high, low, splitMultiples(b, radix).first};
  }
  return std::nullopt;
}

/// As splitMultiples, and leaves a constant term below a constant divisor.
std::pair<Dim, Dim> splitForDivision(const Dim &a, const Dim &b) {
  auto [quotient, rest] = splitMultiples(a, b);
  if (std::optional<int64_t> divisor = b.constant(); divisor && *divisor > 0) {
    Dim whole = llvm::divideFloorSigned(rest.constantTerm(), *divisor);
    return {quotient + whole, rest - whole * b};
  }
  return {quotient, rest};
}

/// A member of a broadcast is 1 or the whole of it, and so divides it.
std::optional<Dim> divideBroadcast(const Dim &a, const Dim &b) {
  if (a.terms().size() != 1 || a.constantTerm() != 0 || a.atom() || b.range().low < 0)
    return std::nullopt;
  for (size_t index = 0; index < a.terms()[0].factors.size(); ++index)
    if (Dim whole = a.terms()[0].factor(index);
        isFunction(whole, AtomKind::Broadcast) && llvm::is_contained(whole.atom()->operands, b))
      return splitMultiples(a, whole).first * floorDiv(whole, b);
  return std::nullopt;
}

Dim commutative(AtomKind kind, std::vector<Dim> operands, Range range) {
  auto key = [](const Dim &dim) {
    bool isSymbol = dim.atom() && dim.atom()->isSymbol();
    return std::tuple(dim.isConstant(), !isSymbol, isSymbol ? dim.atom()->id : 0, dim.hash());
  };
  std::ranges::sort(operands, {}, key);
  operands.erase(llvm::unique(operands), operands.end());
  return operands.size() == 1 ? operands[0] : Dim::ofAtom(kind, 0, std::move(operands), range);
}

/// Writes each mod(a, b) as a - b * div(a, b), so that the parts of a split index cancel.
Dim expandRemainders(const Dim &dim) {
  Dim total = dim.constantTerm();
  for (const Term &term : dim.terms()) {
    Dim value = term.coefficient;
    for (auto [index, atom] : llvm::enumerate(term.factors)) {
      llvm::ArrayRef<Dim> of = atom->operands;
      value *= atom->kind == AtomKind::Mod && term.factor(index).contains(AtomKind::Loop)
                   ? expandRemainders(of[0] - of[1] * floorDiv(of[0], of[1]))
                   : term.factor(index);
    }
    total += value;
  }
  return total;
}

} // namespace

std::optional<Dim> exactDiv(const Dim &a, const Dim &b) {
  if (b == 0)
    return std::nullopt;
  auto [quotient, rest] = splitMultiples(a, b);
  return rest == 0 ? std::optional(quotient) : std::nullopt;
}

Dim floorDiv(const Dim &a, const Dim &b) {
  if (a == 0 || b == 0 || b == 1 || b == -1)
    return a * b;
  if (a.isConstant() && b.isConstant())
    return llvm::divideFloorSigned(a.constantTerm(), b.constantTerm());
  auto [quotient, rest] = splitForDivision(a, b);
  if (rest.isConstant() && b.isConstant())
    return quotient + floorDiv(rest, b);
  if (rest == 0 || within(rest, b))
    return quotient;
  if (std::optional<Digits> digits = splitDigits(rest, b))
    return quotient + floorDiv(digits->high, digits->divisor);
  if (std::optional<Dim> part = divideBroadcast(rest, b))
    return quotient + *part;
  Dim inner = rest - rest.constantTerm();
  if (isFunction(inner, AtomKind::Div)) {
    llvm::ArrayRef<Dim> of = inner.atom()->operands;
    Range x = of[1].range(), y = b.range();
    if (x.low > 0 && y.low > 0 && x.high < INT32_MAX && y.high < INT32_MAX)
      return quotient + floorDiv(of[0] + of[1] * rest.constantTerm(), of[1] * b);
  }
  Range x = rest.range(), y = b.range(), range{INT64_MIN, INT64_MAX};
  if (y.low >= 0) {
    int64_t least = std::max<int64_t>(y.low, 1);
    range = {std::min<int64_t>(x.low, 0), std::max<int64_t>(x.high, 0)};
    if (range.low != INT64_MIN)
      range.low = llvm::divideFloorSigned(range.low, least);
    if (range.high != INT64_MAX)
      range.high /= least;
  }
  return quotient + Dim::ofAtom(AtomKind::Div, 0, {rest, b}, range);
}

Dim ceilDiv(const Dim &a, const Dim &b) {
  if (std::optional<Dim> quotient = exactDiv(a, b))
    return *quotient;
  return b.range().low >= 0 && b.range().high < INT64_MAX / 2 ? floorDiv(a + b - 1, b)
                                                              : -floorDiv(-a, b);
}

Dim mod(const Dim &a, const Dim &b) {
  if (b == 0 || b == 1 || b == -1)
    return 0;
  if (a.isConstant() && b.isConstant())
    return a - b * floorDiv(a, b);
  Dim rest = splitForDivision(a, b).second;
  if (rest.isConstant() && b.isConstant())
    return mod(rest, b);
  if (rest == 0 || within(rest, b))
    return rest;
  if (std::optional<Digits> digits = splitDigits(rest, b))
    return mod(digits->high, digits->divisor) * digits->radix + digits->low;
  Range y = b.range();
  return Dim::ofAtom(AtomKind::Mod, 0, {rest, b},
                     {std::min<int64_t>(y.low, 0), std::max<int64_t>(y.high, 1) - 1});
}

Dim min(const Dim &a, const Dim &b) {
  if (atMost(a, b))
    return a;
  if (atMost(b, a))
    return b;
  Range x = a.range(), y = b.range();
  return commutative(AtomKind::Min, {a, b}, {std::min(x.low, y.low), std::min(x.high, y.high)});
}

Dim max(const Dim &a, const Dim &b) {
  if (atMost(a, b))
    return b;
  if (atMost(b, a))
    return a;
  Range x = a.range(), y = b.range();
  if (x.low == 0 && x.high == 1 && a + b == 1) // a condition or its opposite
    return 1;
  return commutative(AtomKind::Max, {a, b}, {std::max(x.low, y.low), std::max(x.high, y.high)});
}

Dim clamp(const Dim &x, const Dim &low, const Dim &high) { return min(max(x, low), high); }

Dim broadcast(const Dim &a, const Dim &b) {
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  std::vector<Dim> set;
  Range range{INT64_MAX, INT64_MIN};
  for (const Dim &dim : {a, b}) {
    Range own = dim.range();
    if (own.low > 1 || own.high < 1)
      return b.isConstant() ? b : dim;
    range = {std::min(range.low, own.low), std::max(range.high, own.high)};
    if (isFunction(dim, AtomKind::Broadcast))
      llvm::append_range(set, dim.atom()->operands);
    else
      set.push_back(dim);
  }
  return commutative(AtomKind::Broadcast, std::move(set), range);
}

Dim less(const Dim &a, const Dim &b) {
  if (atMost(b, a))
    return 0;
  if (a.range().high < b.range().low || (a.range().high < INT64_MAX && atMost(a + 1, b)) ||
      (b - a).constant().value_or(0) > 0)
    return 1;
  return Dim::ofAtom(AtomKind::Less, 0, {a, b}, {0, 1});
}

Dim lessEqual(const Dim &a, const Dim &b) { return 1 - less(b, a); }

Dim equal(const Dim &a, const Dim &b) {
  if (std::optional<int64_t> difference = (a - b).constant())
    return *difference == 0;
  if (less(a, b) == 1 || less(b, a) == 1)
    return 0;
  if (Range range = a.range(); range.low == 0 && range.high == 1 && (b == 0 || b == 1))
    return b == 1 ? a : 1 - a;
  return commutative(AtomKind::Equal, {a, b}, {0, 1});
}

Dim both(const Dim &a, const Dim &b) { return min(a, b); }
Dim either(const Dim &a, const Dim &b) { return max(a, b); }
Dim select(const Dim &condition, const Dim &a, const Dim &b) { return b + condition * (a - b); }

Dim applyFunction(AtomKind kind, llvm::ArrayRef<Dim> operands) {
  static constexpr Dim (*functions[])(const Dim &, const Dim &) = {floorDiv, mod,   min,      max,
                                                                   less,     equal, broadcast};
  auto *function = functions[static_cast<size_t>(kind) - static_cast<size_t>(AtomKind::Div)];
  return std::accumulate(operands.begin() + 1, operands.end(), operands.front(), function);
}

Dim product(llvm::ArrayRef<Dim> dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies());
}

Dim linearize(llvm::ArrayRef<Dim> index, llvm::ArrayRef<Dim> shape) {
  Dim offset = 0;
  for (auto [position, extent] : llvm::zip_equal(index, shape))
    offset = offset * extent + position;
  if (!offset.contains(AtomKind::Mod))
    return offset;
  Dim expanded = expandRemainders(offset);
  return expanded.complexity() < offset.complexity() ? expanded : offset;
}

Dims delinearize(const Dim &offset, llvm::ArrayRef<Dim> shape) {
  Dims index(shape.size());
  const Dim *outermost = llvm::find_if(shape, [](const Dim &extent) { return extent != 1; });
  Dim rest = offset;
  for (size_t axis = shape.size(); axis-- > size_t(outermost - shape.begin());) {
    index[axis] = &shape[axis] == outermost ? rest : mod(rest, shape[axis]);
    rest = floorDiv(rest, shape[axis]);
  }
  return index;
}

} // namespace nicolo
