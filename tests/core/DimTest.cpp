// Seeded property tests of the Dim simplifier against plain integer evaluation.
#include "core/Dim.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/MathExtras.h"

#include <gtest/gtest.h>

#include <array>
#include <format>
#include <random>

namespace nicolo {
namespace {

constexpr int seedCount = 1500, sampleCount = 48;

/// A value for each sample. It is absent where a precondition fails: a divisor is 0, a broadcast
/// does not fit, a loop has no iteration or the result overflows.
using Samples = std::array<std::optional<int64_t>, sampleCount>;

/// A simplified expression, with the values and the text of the expression as it was written.
struct Expression {
  Dim dim;
  Samples values;
  std::string text;
};

using Function = std::optional<int64_t> (*)(int64_t, int64_t);

struct Operation {
  const char *name;
  Dim (*simplify)(const Dim &, const Dim &);
  Function evaluate;
};

std::optional<int64_t> narrow(__int128 value) {
  return value >= INT64_MIN && value <= INT64_MAX ? std::optional(int64_t(value)) : std::nullopt;
}

std::optional<int64_t> divideDown(int64_t a, int64_t b) {
  if (b == 0 || b == -1)
    return b == 0 ? std::nullopt : narrow(-__int128(a));
  return llvm::divideFloorSigned(a, b);
}

std::optional<int64_t> divideUp(int64_t a, int64_t b) {
  return divideDown(a, b).transform([&](int64_t down) { return down + (__int128(down) * b != a); });
}

std::optional<int64_t> computeRemainder(int64_t a, int64_t b) {
  return divideDown(a, b).and_then([&](int64_t down) { return narrow(a - __int128(down) * b); });
}

std::optional<int64_t> computeBroadcast(int64_t a, int64_t b) {
  bool fits = a >= 0 && b >= 0 && (a == b || a == 1 || b == 1);
  return fits ? std::optional(a == 1 ? b : a) : std::nullopt;
}

#define NICOLO_OPERATION(name, simplified, evaluated)                                              \
  Operation {                                                                                      \
    name, [](const Dim &a, const Dim &b) { return simplified; },                                   \
        [](int64_t a, int64_t b) -> std::optional<int64_t> { return evaluated; }                   \
  }
constexpr Operation addition = NICOLO_OPERATION("add", a + b, narrow(__int128(a) + b));
constexpr Operation multiplication = NICOLO_OPERATION("mul", a *b, narrow(__int128(a) * b));
constexpr Operation division = NICOLO_OPERATION("div", floorDiv(a, b), divideDown(a, b));
constexpr Operation remainder = NICOLO_OPERATION("mod", mod(a, b), computeRemainder(a, b));
constexpr std::array comparisons{
    NICOLO_OPERATION("min", min(a, b), std::min(a, b)),
    NICOLO_OPERATION("max", max(a, b), std::max(a, b)),
    NICOLO_OPERATION("less", less(a, b), a < b),
    NICOLO_OPERATION("lessEqual", lessEqual(a, b), a <= b),
    NICOLO_OPERATION("equal", equal(a, b), a == b),
};
constexpr std::array arithmetic{
    addition,
    multiplication,
    division,
    remainder,
    NICOLO_OPERATION("sub", a - b, narrow(__int128(a) - b)),
    NICOLO_OPERATION("ceilDiv", ceilDiv(a, b), divideUp(a, b)),
    NICOLO_OPERATION("broadcast", broadcast(a, b), computeBroadcast(a, b)),
};
#undef NICOLO_OPERATION

Expression makeConstant(int64_t value) {
  Expression constant{value, {}, std::to_string(value)};
  constant.values.fill(value);
  return constant;
}

Expression applyOperation(const Operation &operation, const Expression &a, const Expression &b) {
  Expression result{operation.simplify(a.dim, b.dim),
                    {},
                    std::format("{}({}, {})", operation.name, a.text, b.text)};
  for (int sample = 0; sample < sampleCount; ++sample)
    if (a.values[sample] && b.values[sample])
      result.values[sample] = operation.evaluate(*a.values[sample], *b.values[sample]);
  return result;
}

/// Random expressions over one set of symbols, whose values are drawn once for each sample.
class Generator {
public:
  explicit Generator(int seed) : random(seed) {
    for (int id = 0; id < 4; ++id) {
      bool isSize = id < 3;
      Expression symbol{Dim::symbol(isSize ? AtomKind::Size : AtomKind::Value, id), {}, {}};
      symbol.text = symbol.dim.str();
      for (std::optional<int64_t> &value : symbol.values)
        value = draw(isSize ? 0 : -9, draw(0, 1) ? 3 : 30);
      symbols.push_back(symbol);
    }
    pool = symbols;
  }

  int64_t draw(int64_t low, int64_t high) { return low + int64_t(random() % (high - low + 1)); }
  template <typename List> auto pick(const List &list) { return list[draw(0, list.size() - 1)]; }

  void setSymbolValues(int id, const Samples &values) {
    symbols[id].values = pool[id].values = values;
  }

  Expression makeExtent() {
    if (draw(0, 2) == 0)
      return makeConstant(draw(1, 8));
    Expression size = symbols[draw(0, 2)];
    if (draw(0, 1) == 0)
      return size;
    const Operation &operation = draw(0, 1) ? addition : multiplication;
    return applyOperation(operation, size, makeExtent());
  }

  Expression makeLoopVariable(const Expression &extent) {
    Expression variable{Dim::loop(std::ssize(symbols), extent.dim), {}, {}};
    variable.text = std::format("{}<{}>", variable.dim.str(), extent.text);
    for (int sample = 0; sample < sampleCount; ++sample)
      if (int64_t count = extent.values[sample].value_or(0); count > 0)
        variable.values[sample] = draw(0, 2) ? draw(0, count - 1) : count - 1;
    symbols.push_back(variable);
    pool.push_back(variable);
    return variable;
  }

  /// Operands are often earlier expressions, since most rules need a repeated subexpression.
  Expression makeExpression() {
    constexpr int64_t maxAtomCount = 24;
    auto pickOperand = [&] { return draw(0, 3) ? pick(pool) : makeConstant(draw(-3, 8)); };
    Operation operation = draw(0, 2) ? pick(arithmetic) : pick(comparisons);
    Expression first = pickOperand();
    Expression result = applyOperation(operation, first, pickOperand());
    if (!result.dim.isConstant() && result.dim.complexity() <= maxAtomCount)
      pool.push_back(result);
    return result;
  }

  /// Evaluates `dim` as generated code does, without the simplifier, and checks each atom's range.
  int64_t evaluate(const Dim &dim, int sample) const {
    uint64_t total = dim.constantTerm();
    for (const Term &term : dim.terms()) {
      uint64_t value = term.coefficient;
      for (const auto &atom : term.factors) {
        int64_t factor = evaluate(*atom, sample);
        EXPECT_TRUE(atom->range.low <= factor && factor <= atom->range.high)
            << factor << " is outside the range of an atom of " << dim.str();
        value *= factor;
      }
      total += value;
    }
    return int64_t(total);
  }

  /// Checks the value, the range and the substitution of constants, for each valid sample.
  void checkExpression(const Expression &expression) {
    const auto &[dim, values, text] = expression;
    for (int sample = 0; sample < sampleCount && !testing::Test::HasFailure(); ++sample) {
      if (!values[sample] || !hasSymbolValues(sample))
        continue;
      ++checkedCount;
      int64_t expected = *values[sample];
      auto describe = [&] {
        std::string description = text + " became " + dim.str() + ", with";
        for (const Expression &symbol : symbols)
          description += std::format(" {}={}", symbol.dim.str(), *symbol.values[sample]);
        return description;
      };
      EXPECT_EQ(evaluate(dim, sample), expected) << describe();
      EXPECT_TRUE(dim.range().low <= expected && expected <= dim.range().high) << describe();
      if (sample % 16 != 0)
        continue;
      Dim constant = dim.substitute([&](const Dim &part) -> std::optional<Dim> {
        return part.atom()->isSymbol() ? symbols[part.atom()->id].values[sample] : std::nullopt;
      });
      EXPECT_EQ(constant.constant(), expected) << describe();
    }
  }

  std::vector<Expression> symbols; ///< by ID
  int64_t checkedCount = 0;

private:
  bool hasSymbolValues(int sample) const {
    return std::ranges::all_of(symbols, [&](auto &symbol) { return bool(symbol.values[sample]); });
  }

  int64_t evaluate(const Atom &atom, int sample) const {
    if (atom.isSymbol())
      return *symbols[atom.id].values[sample];
    int64_t a = evaluate(atom.operands[0], sample);
    for (const Dim &operand : llvm::ArrayRef(atom.operands).drop_front()) {
      int64_t b = evaluate(operand, sample);
      switch (atom.kind) {
      case AtomKind::Div: a = divideDown(a, b).value_or(0); break;
      case AtomKind::Mod: a = computeRemainder(a, b).value_or(0); break;
      case AtomKind::Min: a = std::min(a, b); break;
      case AtomKind::Max: a = std::max(a, b); break;
      case AtomKind::Less: a = a < b; break;
      case AtomKind::Equal: a = a == b; break;
      default: a = a == 1 ? b : a;
      }
    }
    return a;
  }

  std::mt19937_64 random;
  std::vector<Expression> pool;
};

/// Runs `test` for each seed until one fails.
void forEachSeed(llvm::function_ref<void(Generator &)> test) {
  int64_t checkedCount = 0;
  for (int seed = 0; seed < seedCount && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(std::format("seed {}", seed));
    Generator generator(seed);
    test(generator);
    checkedCount += generator.checkedCount;
  }
  EXPECT_TRUE(testing::Test::HasFailure() || checkedCount > seedCount * sampleCount);
}

TEST(Dim, SimplificationKeepsValues) {
  forEachSeed([](Generator &generator) {
    for (int step = 0; step < 60; ++step)
      generator.checkExpression(generator.makeExpression());
  });
}

TEST(Dim, SimplificationKeepsValuesInLoops) {
  forEachSeed([](Generator &generator) {
    Expression inner = generator.makeExtent();
    generator.makeLoopVariable(inner);
    generator.makeLoopVariable(applyOperation(multiplication, inner, generator.makeExtent()));
    for (int step = 0; step < 60; ++step)
      generator.checkExpression(generator.makeExpression());
  });
}

TEST(Dim, ComparisonsWithExtremeConstantsKeepValues) {
  static constexpr std::array<int64_t, 7> extremes{
      INT64_MIN, INT64_MIN + 1, INT64_MAX, INT64_MAX - 1, maxExtent, -maxExtent, INT64_MAX / 2};
  forEachSeed([](Generator &generator) {
    for (int step = 0; step < 20; ++step) {
      Expression a = generator.makeExpression(), b = makeConstant(generator.pick(extremes));
      if (generator.draw(0, 1))
        std::swap(a, b);
      generator.checkExpression(applyOperation(generator.pick(comparisons), a, b));
    }
  });
}

TEST(Dim, ReshapedIndicesKeepValues) {
  forEachSeed([](Generator &generator) {
    std::vector<Expression> extents;
    Dims index, shape;
    Expression offset = makeConstant(0);
    for (int64_t rank = generator.draw(1, 4); rank > 0; --rank) {
      Expression extent = extents.emplace_back(generator.makeExtent());
      Expression variable = generator.makeLoopVariable(extent);
      offset = applyOperation(addition, applyOperation(multiplication, offset, extent), variable);
      index.push_back(variable.dim);
      shape.push_back(extent.dim);
    }
    offset.dim = linearize(index, shape);
    generator.checkExpression(offset);

    // The same elements, with the extents in another order and two of them merged.
    std::ranges::rotate(extents, extents.begin() + generator.draw(0, std::ssize(extents) - 1));
    if (extents.size() > 2) {
      extents[1] = applyOperation(multiplication, extents[1], extents.back());
      extents.pop_back();
    }
    shape = llvm::map_to_vector<4>(extents, std::mem_fn(&Expression::dim));
    index = delinearize(offset.dim, shape);
    Expression rest = offset;
    for (size_t axis = extents.size(); axis-- > 0;) {
      Expression coordinate = applyOperation(remainder, rest, extents[axis]);
      generator.checkExpression(coordinate);
      generator.checkExpression({index[axis], coordinate.values, coordinate.text});
      rest = applyOperation(division, rest, extents[axis]);
    }
    generator.checkExpression({linearize(index, shape), offset.values, offset.text});
  });
}

TEST(Dim, SubstitutionKeepsValues) {
  forEachSeed([](Generator &generator) {
    // Gives s0 the values of an expression, which may then replace it.
    Expression replacement =
        applyOperation(generator.draw(0, 1) ? addition : multiplication, generator.symbols[1],
                       makeConstant(generator.draw(1, 4)));
    generator.setSymbolValues(0, replacement.values);
    for (int step = 0; step < 30; ++step) {
      Expression expression = generator.makeExpression();
      expression.dim = expression.dim.substitute(generator.symbols[0].dim, replacement.dim);
      generator.checkExpression(expression);
    }
  });
}

TEST(Dim, QuotientsAndCoefficientsRestoreTheExpression) {
  forEachSeed([](Generator &generator) {
    for (int step = 0; step < 30; ++step) {
      Expression a = generator.makeExpression();
      Dim divisor = generator.makeExtent().dim, symbol = generator.pick(generator.symbols).dim;
      if (std::optional<Dim> quotient = exactDiv(a.dim, divisor))
        generator.checkExpression({*quotient * divisor, a.values, a.text});
      if (std::optional<Dim> coefficient = a.dim.coefficient(symbol)) {
        Dim rest = a.dim - *coefficient * symbol;
        EXPECT_FALSE(rest.contains(symbol) || coefficient->contains(symbol)) << a.dim.str();
      }
      generator.checkExpression(a);
    }
  });
}

} // namespace
} // namespace nicolo
