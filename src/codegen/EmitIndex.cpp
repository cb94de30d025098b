// The emitter's integer code for symbolic dimensions and indices.
#include "codegen/Arithmetic.h"

using namespace mlir;
using Compare = arith::CmpIPredicate;

namespace nicolo {

void Emitter::bind(const Dim &symbol, Value value) {
  bindings[symbol] = {value, 2 * depth() + isa<VectorType>(value.getType())};
}

Dim Emitter::name(Value value, Range range) {
  Dim symbol = tracer.newVariable(range);
  bind(symbol, value);
  return symbol;
}

Dim Emitter::name(const Dim &dim, Range range) {
  if (dim.isConstant())
    return dim;
  Dim symbol = tracer.newVariable(range);
  bindings[symbol] = {value(dim), levelOf(dim)};
  return symbol;
}

Dim Emitter::below(const Dim &dim, const Dim &extent) {
  if (dim.isConstant() || extent == 1)
    return extent == 1 ? 0 : dim;
  Dim symbol = tracer.newIndex(extent)[0];
  bindings[symbol] = {value(dim), levelOf(dim)};
  return symbol;
}

size_t Emitter::levelOf(const Dim &dim) const {
  size_t level = 0;
  dim.walk([&](const Dim &part) {
    if (part.atom()->isSymbol())
      level = std::max(level, bindings.at(part).level);
  });
  return level;
}

bool Emitter::varies(const Dim &dim) const {
  bool found = false;
  dim.walk(
      [&](const Dim &part) { found |= part.atom()->isSymbol() && bindings.at(part).level % 2; });
  return found;
}

Value Emitter::value(const Dim &dim) {
  if (dim.isConstant())
    return constant(builder.getI64Type(), dim.constantTerm());
  if (dim.atom() && dim.atom()->isSymbol())
    return bindings.at(dim).value;
  size_t home = depthOf(dim);
  if (auto found = scopes[home].dims.find(dim); found != scopes[home].dims.end())
    return found->second;
  Value result;
  hoisted(home, [&] { result = compute(dim); });
  return scopes[home].dims[dim] = result;
}

Value Emitter::condition(const Dim &dim) {
  Value number = value(dim);
  if (auto widened = number.getDefiningOp<arith::ExtUIOp>();
      widened && getElementTypeOrSelf(widened.getIn()).isInteger(1))
    return widened.getIn();
  return make<arith::CmpIOp>(Compare::ne, number, constant(number.getType(), 0));
}

std::pair<Value, Value> Emitter::values(const Dim &a, const Dim &b) {
  Value x = value(a), y = value(b);
  auto vector = dyn_cast<VectorType>((isa<VectorType>(x.getType()) ? x : y).getType());
  int64_t count = vector ? vector.getNumElements() : 1;
  return {splat(x, count), splat(y, count)};
}

/// Splits off the part that changes most often, so that the rest is hoisted and shared.
Value Emitter::compute(const Dim &dim) {
  if (const Atom *atom = dim.atom())
    return computeAtom(*atom);
  auto byLevel = [&](const Dim &a, const Dim &b) { return levelOf(a) < levelOf(b); };
  if (dim.terms().size() > 1 || dim.constantTerm() != 0) {
    Dim inner =
        *llvm::max_element(llvm::map_to_vector(dim.terms(), std::mem_fn(&Term::value)), byLevel);
    auto [x, y] = values(dim - inner, inner);
    return make<arith::AddIOp>(x, y);
  }
  Term rest = dim.terms().front();
  auto factors =
      llvm::map_to_vector(llvm::seq(rest.factors.size()), [&](size_t n) { return rest.factor(n); });
  const Dim *inner = llvm::max_element(factors, byLevel);
  rest.factors.erase(rest.factors.begin() + (inner - factors.begin()));
  auto [x, y] = values(rest.value(), *inner);
  return make<arith::MulIOp>(x, y);
}

/// Compares the lanes' numbers with one i32, if the gap between the operands changes evenly.
Value Emitter::compareLanes(const Atom &atom) {
  auto isModest = [](const Dim &dim) {
    return llvm::isInt<62>(dim.range().low) && llvm::isInt<62>(dim.range().high);
  };
  if ((atom.kind != AtomKind::Less && atom.kind != AtomKind::Equal) ||
      !llvm::all_of(atom.operands, isModest))
    return {};
  Dim gap = atom.operands[1] - atom.operands[0];
  std::optional<Dim> stride = varies(gap) ? laneStride(gap) : std::nullopt;
  if (!stride || !stride->isConstant() || !llvm::isInt<16>(stride->constantTerm()))
    return {};
  Value first = value(gap + *stride * (lanes().first - lanes().variable));
  first = make<arith::MinSIOp>(make<arith::MaxSIOp>(first, value(INT32_MIN)), value(INT32_MAX));
  Type i32 = builder.getI32Type();
  Value holds = make<arith::CmpIOp>(atom.kind == AtomKind::Less ? Compare::slt : Compare::eq,
                                    steps(i32, lanes().count, -stride->constantTerm()),
                                    splat(make<arith::TruncIOp>(i32, first), lanes().count));
  return make<arith::ExtUIOp>(shapedLike(builder.getI64Type(), holds), holds);
}

Value Emitter::computeAtom(const Atom &atom) {
  if (Value holds = compareLanes(atom))
    return holds;
  Dim rest = applyFunction(atom.kind, ArrayRef(atom.operands).drop_front());
  auto [a, b] = values(atom.operands.front(), rest);
  auto compare = [&](Compare how, Value x, Value y) { return make<arith::CmpIOp>(how, x, y); };
  switch (atom.kind) {
  case AtomKind::Min: return make<arith::MinSIOp>(a, b);
  case AtomKind::Max: return make<arith::MaxSIOp>(a, b);
  case AtomKind::Less: return make<arith::ExtUIOp>(a.getType(), compare(Compare::slt, a, b));
  case AtomKind::Equal: return make<arith::ExtUIOp>(a.getType(), compare(Compare::eq, a, b));
  case AtomKind::Broadcast:
    return make<arith::SelectOp>(compare(Compare::eq, a, constant(a.getType(), 1)), b, a);
  default: return divide(atom, a, b);
  }
}

/// Hoisted divisions run before the loops and checks that guard them, so none may trap.
Value Emitter::divide(const Atom &atom, Value a, Value b) {
  Type type = a.getType();
  Range divisor = atom.operands[1].range();
  Value zero = constant(type, 0), one = constant(type, 1), given = b, isSpecial;
  if (divisor.low < 1) {
    // 0 and -1, whose quotients are a * b, are the two divisors that trap.
    isSpecial = make<arith::CmpIOp>(Compare::ule, make<arith::AddIOp>(b, one), one);
    b = make<arith::SelectOp>(isSpecial, one, b);
  }
  bool hasSigns = atom.operands[0].range().low < 0 || divisor.low < 0;
  Value quotient = emitQuotient(*this, hasSigns ? ElementType::I64 : ElementType::U64, a, b);
  Value remainder = make<arith::SubIOp>(a, make<arith::MulIOp>(quotient, b));
  if (hasSigns) {
    Value differs = make<arith::CmpIOp>(Compare::slt, make<arith::XOrIOp>(remainder, b), zero);
    Value roundedUp =
        make<arith::AndIOp>(differs, make<arith::CmpIOp>(Compare::ne, remainder, zero));
    quotient = make<arith::AddIOp>(quotient, make<arith::ExtSIOp>(type, roundedUp));
    remainder = make<arith::AddIOp>(remainder, make<arith::SelectOp>(roundedUp, b, zero));
  }
  if (atom.kind == AtomKind::Mod)
    return remainder;
  return isSpecial ? make<arith::SelectOp>(isSpecial, make<arith::MulIOp>(a, given), quotient)
                   : quotient;
}

} // namespace nicolo
