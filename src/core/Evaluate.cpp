// The compile-time meaning of the core ops. What it leaves out is computed by generated code.
#include "core/Evaluate.h"

#include "core/Indexing.h"
#include "core/Overflow.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;

namespace nicolo {
namespace {

using Result = std::optional<Known>;

Known real(double value) { return {0, value}; }

APFloat rounded(double value, ElementType type) {
  APFloat result(value);
  bool inexact = false;
  result.convert(floatSemantics(type), APFloat::rmNearestTiesToEven, &inexact);
  return result;
}

/// Whether a symbolic value of this type may stand for its remainder modulo the type's range.
bool wrapsLazily(ElementType type) { return type == ElementType::I32 || type == ElementType::I64; }

/// Rounds or wraps an exact result to its type.
Result fit(const Known &known, ElementType type) {
  if (isReal(type))
    return real(rounded(known.real, type).convertToDouble());
  int bits = bitWidth(type);
  if (std::optional<int64_t> value = known.integer.constant())
    return Known{isSigned(type) ? llvm::SignExtend64(*value, bits)
                                : int64_t(*value & llvm::maskTrailingOnes<uint64_t>(bits))};
  return wrapsLazily(type) || fitsType(known.integer, type) ? Result(known) : std::nullopt;
}

Result convert(const Known &x, ElementType from, ElementType to) {
  if (isReal(from) && isReal(to))
    return x;
  if (to == ElementType::Bool)
    return Known{isReal(from) ? Dim(x.real != 0) : 1 - equal(x.integer, 0)};
  if (isReal(from))
    return std::abs(x.real) < 0x1p63 ? Result({static_cast<int64_t>(x.real)}) : std::nullopt;
  if (!isReal(to))
    return x;
  // A larger integer would be rounded twice.
  std::optional<int64_t> value = x.integer.constant();
  if (!value || !llvm::isInt<53>(*value) || (from == ElementType::U64 && *value < 0))
    return std::nullopt;
  return real(static_cast<double>(*value));
}

Result applyReal(Fn fn, double a, double b) {
  switch (fn) {
  case Fn::Add: return real(a + b);
  case Fn::Sub: return real(a - b);
  case Fn::Mul: return real(a * b);
  case Fn::Div: return real(a / b);
  case Fn::Min: return real(std::isnan(b) ? b : std::min(a, b));
  case Fn::Max: return real(std::isnan(b) ? b : std::max(a, b));
  case Fn::Neg: return real(-a);
  case Fn::Abs: return real(std::abs(a));
  case Fn::Equal: return Known{a == b};
  case Fn::Less: return Known{a < b};
  case Fn::LessEqual: return Known{a <= b};
  case Fn::Floor: return real(std::floor(a));
  case Fn::Ceil: return real(std::ceil(a));
  case Fn::Round: return real(std::nearbyint(a));
  case Fn::Trunc: return real(std::trunc(a));
  case Fn::Sqrt: return real(std::sqrt(a));
  case Fn::Pow: return real(std::pow(a, b));
  default: return std::nullopt;
  }
}

Result applyInteger(Fn fn, const Dim &a, const Dim &b, ElementType type) {
  if (type == ElementType::U64 && (a.range().low < 0 || b.range().low < 0))
    return std::nullopt;
  auto quotient = [&]() -> Result {
    if (std::optional<Dim> exact = exactDiv(a, b); exact && b.isConstant())
      return Known{*exact};
    if (a.range().low >= 0 && b.range().low >= 0)
      return Known{floorDiv(a, b)};
    // For PyTorch's (size - 1) / stride the second part vanishes.
    if (a.range().low > INT64_MIN && b.range().low >= 0)
      return Known{floorDiv(max(a, 0), b) - floorDiv(max(-a, 0), b)};
    Dim down = floorDiv(a, b);
    return Known{down + less(down, 0) * (1 - equal(mod(a, b), 0))};
  };
  auto bitwise = [&](auto operation, const Dim &logical) -> Result {
    if (a.isConstant() && b.isConstant())
      return Known{operation(a.constantTerm(), b.constantTerm())};
    return type == ElementType::Bool ? Result({logical}) : std::nullopt;
  };
  switch (fn) {
  case Fn::Add: return Known{a + b};
  case Fn::Sub: return Known{a - b};
  case Fn::Mul: return Known{a * b};
  case Fn::Div: return quotient();
  case Fn::Rem: return Known{(a - b * quotient()->integer) * (1 - equal(b, 0))};
  case Fn::Min: return Known{min(a, b)};
  case Fn::Max: return Known{max(a, b)};
  case Fn::Neg: return Known{-a};
  case Fn::Abs: return Known{max(a, -a)};
  case Fn::Equal: return Known{equal(a, b)};
  case Fn::Less: return Known{less(a, b)};
  case Fn::LessEqual: return Known{lessEqual(a, b)};
  case Fn::BitAnd: return bitwise(std::bit_and(), both(a, b));
  case Fn::BitOr: return bitwise(std::bit_or(), either(a, b));
  case Fn::BitXor: return bitwise(std::bit_xor(), 1 - equal(a, b));
  case Fn::Index:
    if (Dim position = a + less(a, 0) * b; rangeConditions(position, b).empty())
      return Known{position};
    return std::nullopt;
  default: return std::nullopt;
  }
}

class Evaluator {
public:
  explicit Evaluator(Dims *int32Sizes = nullptr) : int32Sizes(int32Sizes) {}

  Result element(Value value, ArrayRef<Dim> index) {
    ElementType type = elementOf(value);
    if (--budget < 0 || !value.getDefiningOp() || (byteWidth(type) > 8) ||
        type == ElementType::String || isTangled(index))
      return std::nullopt;
    Result result = llvm::TypeSwitch<Operation *, Result>(value.getDefiningOp())
                        .Case<core::ConstantOp, core::DimsOp, core::MapOp, core::PadOp,
                              core::ConcatOp, core::ReduceOp, core::ComputeOp, core::LoadOp>(
                            [&](auto op) { return visit(op, index); })
                        .Default([&](Operation *op) {
                          return isView(op) ? operand(op, op->getOperand(0), index) : std::nullopt;
                        });
    return result && result->integer.complexity() <= mostAtoms ? fit(*result, type) : std::nullopt;
  }

private:
  /// Whether `x` is the same before and after wrapping to `type`.
  bool isExact(const Known &x, ElementType type, bool isStrict = false) {
    if (!wrapsLazily(type) || fitsType(x.integer, type))
      return true;
    if (!int32Sizes || type != ElementType::I32 || !isLikelyInt32Size(x.integer, isStrict))
      return false;
    int32Sizes->push_back(x.integer);
    return true;
  }

  Result apply(Fn fn, const Known &a, const Known &b, ElementType type) {
    if (isReal(type))
      return applyReal(fn, a.real, b.real);
    bool commutesWithWrap = llvm::is_contained({Fn::Add, Fn::Sub, Fn::Mul, Fn::Neg}, fn);
    // A hash or an overflow test reads a wrapped value on purpose.
    bool isStrict = llvm::is_contained({Fn::Rem, Fn::Equal, Fn::Less, Fn::LessEqual}, fn);
    if (!commutesWithWrap && !(isExact(a, type, isStrict) && isExact(b, type, isStrict)))
      return std::nullopt;
    return applyInteger(fn, a.integer, b.integer, type);
  }

  Result operand(Operation *op, Value value, ArrayRef<Dim> index) {
    return element(value, operandIndex(op, value, index));
  }

  static std::optional<int64_t> offsetInto(Value value, ArrayRef<Dim> index) {
    if (isBodyLocal(value))
      return 0;
    return rangeConditions(index, shapeOf(value)).empty()
               ? linearize(index, shapeOf(value)).constant()
               : std::nullopt;
  }

  static Result visit(core::ConstantOp op, ArrayRef<Dim> index) {
    std::optional<int64_t> offset = offsetInto(op, index);
    if (!offset)
      return std::nullopt;
    return isReal(elementOf(op)) ? real(op.getValue().getFloat(*offset))
                                 : Known{op.getValue().getInteger(*offset)};
  }

  static Result visit(core::DimsOp op, ArrayRef<Dim> index) {
    std::optional<int64_t> offset = offsetInto(op, index);
    return offset ? Result({instantiate(op.getValues()[*offset], index)}) : std::nullopt;
  }

  Result visit(core::MapOp op, ArrayRef<Dim> index) {
    auto input = [&](size_t n) { return operand(op, op.getInputs()[n], index); };
    ElementType from = elementOf(op.getInputs()[0]);
    Result a = input(0);
    if (!a)
      return std::nullopt;
    if (op.getFn() == Fn::Cast)
      return elementOf(op) == ElementType::I32 || isExact(*a, from)
                 ? convert(*a, from, elementOf(op))
                 : std::nullopt;
    if (op.getFn() == Fn::Bitcast)
      return isReal(from) || isReal(elementOf(op)) || !a->integer.isConstant() ? std::nullopt : a;
    if (op.getFn() == Fn::Select && a->integer.isConstant())
      return input(a->integer == 0 ? 2 : 1);
    Result b = op.getInputs().size() > 1 ? input(1) : a;
    if (!b)
      return std::nullopt;
    if (op.getFn() != Fn::Select)
      return apply(op.getFn(), *a, *b, from);
    Result c = isReal(elementOf(op)) ? std::nullopt : input(2);
    return c ? Result({select(a->integer, b->integer, c->integer)}) : std::nullopt;
  }

  Result guarded(Operation *op, ArrayRef<Dim> index, ArrayRef<Dim> inner, Value fill) {
    Dims conditions = rangeConditions(inner, shapeOf(op->getOperand(0)));
    if (conditions.empty())
      return element(op->getOperand(0), inner);
    return fill && llvm::is_contained(conditions, 0) ? operand(op, fill, index) : std::nullopt;
  }

  Result visit(core::PadOp op, ArrayRef<Dim> index) {
    return guarded(op, index, operandIndex(op, op.getInput(), index), op.getFill());
  }

  Result visit(core::LoadOp op, ArrayRef<Dim> index) {
    Dims positions;
    for (Value position : op.getPositions()) {
      Result known = operand(op, position, index);
      if (!known)
        return std::nullopt;
      positions.push_back(known->integer);
    }
    return guarded(op, index, loadIndex(op, index, positions), op.getFill());
  }

  Result visit(core::ComputeOp op, ArrayRef<Dim> index) {
    return operand(op, yieldedBy(op)[0], index);
  }

  Result visit(core::ConcatOp op, ArrayRef<Dim> index) {
    Dims inner(index);
    for (Value input : op.getInputs()) {
      const Dim &extent = shapeOf(input)[op.getAxis()];
      Dim inside = less(inner[op.getAxis()], extent);
      if (inside != 0)
        return inside == 1 ? element(input, inner) : std::nullopt;
      inner[op.getAxis()] += -extent;
    }
    return std::nullopt;
  }

  Result visit(core::ReduceOp op, ArrayRef<Dim> index) {
    Dims extents = permute(shapeOf(op.getInput()), op.getAxes()), inner(index);
    std::optional<int64_t> count = product(extents).constant();
    if (!count)
      return std::nullopt;
    Result total = identityOf(op.getFn(), elementOf(op));
    for (int64_t step = 0; total && step < *count; ++step) {
      for (auto [axis, position] : llvm::zip(op.getAxes(), delinearize(step, extents)))
        inner[axis] = position;
      Result next = element(op.getInput(), inner);
      total = next ? apply(op.getFn(), *total, *next, elementOf(op)) : std::nullopt;
    }
    return total;
  }

  /// Each multiplication may square the size of an expression.
  static constexpr int64_t mostAtoms = 64;
  int budget = 256;
  Dims *int32Sizes;
};

} // namespace

bool isReal(ElementType type) { return isFloat(type) && !isStorageOnly(type); }

std::optional<Known> evaluate(Value value, ArrayRef<Dim> index) {
  return Evaluator().element(value, index);
}

SmallVector<std::optional<Known>> evaluateAll(Value value) {
  return llvm::map_to_vector(llvm::seq(typeOf(value).getStaticSize().value_or(0)), [&](int64_t n) {
    return evaluate(value, delinearize(n, shapeOf(value)));
  });
}

SmallVector<std::optional<Known>> evaluateSizes(Value value, Dims &int32Sizes) {
  return llvm::map_to_vector(llvm::seq(typeOf(value).getStaticSize().value()), [&](int64_t n) {
    Dims assumed;
    Result known = Evaluator(&assumed).element(value, delinearize(n, shapeOf(value)));
    if (!known || !fitsType(known->integer, ElementType::I64))
      return Result();
    int32Sizes.append(assumed);
    return known;
  });
}

std::optional<double> splatValue(Value value) {
  while (isView(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  if (typeOf(value).getStaticSize() != 1 || isStorageOnly(elementOf(value)))
    return std::nullopt;
  std::optional<Known> known = evaluateAll(value).front();
  if (!known || !known->integer.isConstant())
    return std::nullopt;
  return isReal(elementOf(value)) ? known->real : double(known->integer.constantTerm());
}

Known identityOf(Fn fn, ElementType type) {
  if (fn == Fn::Add || fn == Fn::Mul)
    return isReal(type) ? real(fn == Fn::Mul) : Known{fn == Fn::Mul};
  if (isReal(type))
    return real(fn == Fn::Min ? INFINITY : -INFINITY);
  return {fn == Fn::Min ? highestInteger(type) : lowestInteger(type)};
}

core::WeightAttr toWeight(core::TensorType type, ArrayRef<Known> elements) {
  ElementType element = type.getElement();
  std::vector<char> bytes;
  for (const Known &known : elements) {
    uint64_t bits = isReal(element) ? rounded(known.real, element).bitcastToAPInt().getZExtValue()
                                    : known.integer.constantTerm() &
                                          llvm::maskTrailingOnes<uint64_t>(bitWidth(element));
    llvm::append_range(bytes, ArrayRef(reinterpret_cast<char *>(&bits), byteWidth(element)));
  }
  return core::WeightAttr::of<char>(type, bytes);
}

} // namespace nicolo
