// The emitter's scopes, control flow and calls.
#include "codegen/Emitter.h"

#include <ranges>

using namespace mlir;

namespace nicolo {

Emitter::Emitter(ModuleOp module, StringRef name, StringRef parameters, const Target &target)
    : target(target), builder(module.getContext()), module(module), symbols(module), scopes(1) {
  auto types = llvm::map_to_vector(parameters, [&](char letter) -> Type {
    return letter == 'p' ? pointerType() : builder.getI64Type();
  });
  function = declare(name, types, {});
  function.setVisibility_(LLVM::Visibility::Hidden);
  function.setNoUnwind(true);
  builder.setInsertionPointToEnd(function.addEntryBlock(builder));
  builder.setInsertionPoint(make<LLVM::ReturnOp>(ValueRange()));
}

Type Emitter::typeOf(ElementType type) {
  switch (type) {
  case ElementType::F32: return builder.getF32Type();
  case ElementType::F64: return builder.getF64Type();
  case ElementType::Bool: return builder.getI1Type();
  default: return builder.getIntegerType(8 * byteWidth(type));
  }
}

Type Emitter::shapedLike(Type element, Value like) {
  auto vector = dyn_cast<VectorType>(like.getType());
  return vector ? vector.clone(element) : element;
}

static TypedAttr fill(Type type, TypedAttr element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? DenseElementsAttr::get(vector, Attribute(element)) : element;
}

Value Emitter::constant(Type type, int64_t value) {
  Type element = getElementTypeOrSelf(type);
  if (isa<FloatType>(element))
    return real(type, static_cast<double>(value));
  APInt bits = APInt(64, value).sextOrTrunc(element.getIntOrFloatBitWidth());
  return make<arith::ConstantOp>(fill(type, builder.getIntegerAttr(element, bits)));
}

Value Emitter::real(Type type, double value) {
  return make<arith::ConstantOp>(
      fill(type, builder.getFloatAttr(getElementTypeOrSelf(type), value)));
}

Value Emitter::splat(Value value, int64_t count) {
  if (count == 1 || isa<VectorType>(value.getType()))
    return value;
  return builder.createOrFold<vector::BroadcastOp>(builder.getUnknownLoc(),
                                                   VectorType::get(count, value.getType()), value);
}

Value Emitter::part(Value vector, int64_t first, int64_t count) {
  return make<vector::ShuffleOp>(vector, vector, llvm::to_vector(llvm::seq(first, first + count)));
}

Value Emitter::joined(ArrayRef<Value> parts) {
  if (parts.size() == 1)
    return parts[0];
  Value low = joined(parts.take_front(parts.size() / 2)),
        high = joined(parts.drop_front(parts.size() / 2));
  return make<vector::ShuffleOp>(
      low, high, llvm::to_vector(llvm::seq(2 * cast<VectorType>(low.getType()).getNumElements())));
}

Value Emitter::steps(Type element, int64_t count, int64_t step) {
  auto values = llvm::map_to_vector(llvm::seq(count), [&](int64_t lane) -> Attribute {
    return builder.getIntegerAttr(element, lane * step);
  });
  return make<arith::ConstantOp>(DenseElementsAttr::get(VectorType::get(count, element), values));
}

void Emitter::within(Operation *owner, Block *block, llvm::function_ref<void()> body) {
  OpBuilder::InsertionGuard guard(builder);
  scopes.back().resume = {owner->getBlock(), owner->getIterator()};
  Scope inner;
  inner.lanes = lanes();
  inner.guardDepth = isa<scf::ForOp>(owner) ? guardDepth() : scopes.size();
  scopes.push_back(std::move(inner));
  if (block)
    builder.setInsertionPointToEnd(block);
  body();
  scopes.pop_back();
}

void Emitter::hoisted(size_t depth, llvm::function_ref<void()> body) {
  if (depth == this->depth())
    return body();
  OpBuilder::InsertionGuard guard(builder);
  OpBuilder::InsertPoint resume = scopes[depth].resume;
  auto deeper = scopes.begin() + static_cast<ptrdiff_t>(depth) + 1;
  std::vector<Scope> suspended(std::from_range,
                               std::ranges::subrange(deeper, scopes.end()) | std::views::as_rvalue);
  scopes.erase(deeper, scopes.end());
  builder.restoreInsertionPoint(resume);
  body();
  scopes[depth].resume = resume;
  std::ranges::move(suspended, std::back_inserter(scopes));
}

Values Emitter::loop(const Dim &variable, const Dim &begin, const Dim &end, int64_t step,
                     ValueRange carried, Body body) {
  auto op = make<scf::ForOp>(value(begin), value(end), value(step), carried,
                             [](OpBuilder &, Location, Value, ValueRange) {});
  within(op, op.getBody(), [&] {
    bind(variable, op.getInductionVar());
    make<scf::YieldOp>(body(op.getRegionIterArgs()));
  });
  return op.getResults();
}

void Emitter::loop(const Dim &begin, const Dim &end, llvm::function_ref<void(const Dim &)> body) {
  Dim variable = tracer.newVariable({0, maxExtent});
  loop(variable, begin, end, 1, {}, [&](ValueRange) {
    body(variable);
    return Values();
  });
}

void Emitter::startLanes(const Dim &variable, const Dim &first, int64_t count, const Dim &active) {
  Value mask;
  if (Type i32 = builder.getI32Type(); active != count)
    mask = make<arith::CmpIOp>(arith::CmpIPredicate::slt, steps(i32, count, 1),
                               splat(make<arith::TruncIOp>(i32, value(active)), count));
  scopes.back().lanes = {variable, first, count, mask};
  bind(variable,
       make<arith::AddIOp>(splat(value(first), count), steps(builder.getI64Type(), count, 1)));
}

void Emitter::inLanes(const Dim &variable, const Dim &first, int64_t count, const Dim &active,
                      llvm::function_ref<void()> body) {
  round(variable, first, [&] {
    startLanes(variable, first, count, active);
    body();
  });
}

void Emitter::round(const Dim &variable, const Dim &position, llvm::function_ref<void()> body) {
  Value at = value(position);
  // Any op can mark where the scope starts.
  within(value(0).getDefiningOp(), nullptr, [&] {
    scopes.back().guardDepth = scopes.end()[-2].guardDepth;
    bind(variable, at);
    body();
  });
}

Values Emitter::vectorLoop(const Dim &variable, const Dim &begin, const Dim &end, int64_t count,
                           bool isWhole, ValueRange carried, Body body) {
  if (count == 1)
    return loop(variable, begin, end, 1, carried, body);
  auto stretch = [&](const Dim &from, const Dim &to, bool needsMask, ValueRange start) {
    Dim first = tracer.newVariable({0, maxExtent});
    return loop(first, from, to, count, start, [&](ValueRange values) {
      startLanes(variable, first, count, needsMask ? min(end - first, count) : count);
      return body(values);
    });
  };
  Dim middle = end - mod(end - begin, count);
  // A mask in each round of a reduction would cost as much as the round.
  if (isWhole || (target.hasCheapMasks && carried.empty()) || middle == begin)
    return stretch(begin, end, !isWhole, carried);
  return stretch(middle, end, true, stretch(begin, middle, false, carried));
}

Values Emitter::loops(ArrayRef<Dim> index, int64_t count, ValueRange carried, Body body) {
  Dims variables = llvm::filter_to_vector<4>(index, [](const Dim &at) { return at != 0; });
  if (variables.empty())
    return body(carried);
  const Dim &variable = variables.front(), &extent = extentOf(variable);
  if (variables.size() == 1)
    return vectorLoop(variable, 0, extent, count, mod(extent, count) == 0, carried, body);
  return loop(variable, 0, extent, 1, carried, [&](ValueRange values) {
    return loops(ArrayRef(variables).drop_front(), count, values, body);
  });
}

Values Emitter::branch(Value condition, TypeRange results, llvm::function_ref<Values()> then,
                       llvm::function_ref<Values()> otherwise) {
  auto op = make<scf::IfOp>(results, condition, /*addThenBlock=*/true, /*addElseBlock=*/true);
  within(op, op.thenBlock(), [&] { make<scf::YieldOp>(then()); });
  within(op, op.elseBlock(), [&] { make<scf::YieldOp>(otherwise()); });
  return op.getResults();
}

void Emitter::when(Value condition, llvm::function_ref<void()> then) {
  auto op = make<scf::IfOp>(TypeRange(), condition, /*addThenBlock=*/true, /*addElseBlock=*/false);
  within(op, op.thenBlock(), [&] {
    then();
    make<scf::YieldOp>();
  });
}

void Emitter::masked(Value mask, llvm::function_ref<void()> body) {
  // The op that joins the masks also marks where the scope starts.
  auto both = make<arith::AndIOp>(mask, activeLanes());
  within(both, nullptr, [&] {
    scopes.back().lanes.mask = both;
    scopes.back().lanes.any = make<vector::ReductionOp>(vector::CombiningKind::OR, lanes().mask);
    body();
  });
}

Value Emitter::activeLanes() {
  return lanes().mask ? lanes().mask
                      : constant(VectorType::get(lanes().count, builder.getI1Type()), 1);
}

Value Emitter::recall(Value tensor, ArrayRef<Dim> index) const {
  for (const Scope &scope : llvm::reverse(scopes))
    if (auto found = scope.elements.find(tensor); found != scope.elements.end())
      for (const auto &[at, value] : found->second)
        if (ArrayRef(at) == index)
          return value;
  return {};
}

void Emitter::remember(Value tensor, ArrayRef<Dim> index, Value value) {
  scopes.back().elements[tensor].emplace_back(Dims(index), value);
}

LLVM::LLVMFuncOp Emitter::declare(StringRef name, TypeRange parameters, Type result) {
  if (auto known = symbols.lookup<LLVM::LLVMFuncOp>(name))
    return known;
  auto type = LLVM::LLVMFunctionType::get(
      result ? result : LLVM::LLVMVoidType::get(builder.getContext()), llvm::to_vector(parameters));
  OpBuilder detached(builder.getContext());
  auto declared = LLVM::LLVMFuncOp::create(detached, builder.getUnknownLoc(), name, type);
  if (name.starts_with("nicolo_"))
    declared.setVisibility_(LLVM::Visibility::Hidden);
  symbols.insert(declared);
  return declared;
}

Value Emitter::call(StringRef name, ValueRange arguments, Type result) {
  return make<LLVM::CallOp>(declare(name, arguments.getTypes(), result), arguments).getResult();
}

Value Emitter::functionAddress(StringRef name) {
  return make<LLVM::AddressOfOp>(declare(name, {}, {}));
}

Value Emitter::text(StringRef text) {
  LLVM::GlobalOp &global = texts[text];
  if (!global) {
    OpBuilder detached(builder.getContext());
    global = LLVM::GlobalOp::create(detached, builder.getUnknownLoc(),
                                    LLVM::LLVMArrayType::get(builder.getI8Type(), text.size() + 1),
                                    /*isConstant=*/true, LLVM::Linkage::Private,
                                    "text" + std::to_string(texts.size()),
                                    builder.getStringAttr(text.str() + '\0'), /*alignment=*/1);
    symbols.insert(global);
  }
  return make<LLVM::AddressOfOp>(global);
}

} // namespace nicolo
