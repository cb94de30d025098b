// Placement and folding of new ops, checks, and symbols.
#include "core/Graph.h"

#include "core/Evaluate.h"
#include "core/ShapeError.h"
#include "core/Symbols.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace nicolo {
namespace {

/// Tensors up to this size fold as they are made, because shapes may depend on them.
constexpr int64_t smallTensor = 64;
/// A tensor that gives a shape, axes or sizes has no more elements.
constexpr int64_t mostDims = 4096;

bool isKnown(Value value) {
  return isa_and_nonnull<core::ConstantOp, core::DimsOp>(value.getDefiningOp());
}

template <typename T>
std::optional<SmallVector<T>> constantElements(const Tensor &x,
                                               llvm::function_ref<T(const Known &)> read) {
  if (typeOf(x.value()).getStaticSize().value_or(INT64_MAX) > mostDims)
    return std::nullopt;
  SmallVector<T> elements;
  for (std::optional<Known> known : evaluateAll(x.value())) {
    if (known)
      known->integer = x.graph().resolve(known->integer);
    if (!known || !known->integer.isConstant())
      return std::nullopt;
    elements.push_back(read(*known));
  }
  return elements;
}

/// The value of a comparison, if it follows from some of its sizes being known not to be 0.
std::optional<Dim> decideForPositive(const Dim &comparison, const DimMap<Dim> &equalities) {
  if (comparison.atom()->kind != AtomKind::Less && comparison.atom()->kind != AtomKind::Equal)
    return std::nullopt;
  Dim shifted = comparison.substitute([&](const Dim &part) -> std::optional<Dim> {
    if (part.atom()->kind != AtomKind::Size)
      return std::nullopt;
    auto isZero = equalities.find(equal(part, 0));
    return isZero != equalities.end() && isZero->second == 0 ? part + 1 : part;
  });
  return shifted.isConstant() ? std::optional(shifted) : std::nullopt;
}

} // namespace

void Message::add(StringRef text) {
  symbolic += text;
  for (char letter : text) {
    if (letter == '}' && format.ends_with('{'))
      format += ' ';
    format += letter;
  }
}

void Message::add(const Dim &dim) {
  symbolic += dim.str();
  format += dim.isConstant() ? dim.str() : "{}";
  if (!dim.isConstant())
    values.push_back(dim);
}

void Message::add(ArrayRef<Dim> shape) {
  add("[");
  llvm::interleave(shape, [&](const Dim &dim) { add(dim); }, [&] { add(","); });
  add("]");
}

void Message::add(const Tensor &tensor) {
  add(tensor.type());
  add(tensor.shape());
}

Graph::Graph(Operation *anchor) : location(anchor->getLoc()), detached(anchor->getContext()) {
  scope.point = {anchor->getBlock(), anchor->getIterator()};
}

Graph::Graph(Block *block, Location location)
    : location(location), detached(location.getContext()), nextSymbol(0) {
  scope = nested(block);
}

Graph::Scope Graph::nested(Block *block) const {
  Scope inner = scope;
  inner.point = {block, block->end()};
  return inner;
}

Operation *Graph::place(Operation *op) {
  // Within a body, only what depends on the index is local. The rest is computed before it.
  bool isLocal = isa<core::LoadOp>(op) || llvm::any_of(op->getOperands(), isBodyLocal);
  if (auto dims = dyn_cast<core::DimsOp>(op))
    isLocal = llvm::any_of(dims.getValues(), [](auto &d) { return d.contains(AtomKind::Axis); });
  assert((body || !isLocal) && "only the body of a compute or scatter can read single elements");
  if (isLocal)
    body->push_back(op);
  else
    scope.point.getBlock()->getOperations().insert(scope.point.getPoint(), op);
  return op;
}

Tensor Graph::fold(Operation *op) {
  Value result = op->getResult(0);
  core::TensorType type = typeOf(result);
  std::optional<int64_t> size = type.getStaticSize();
  if (!size || *size > smallTensor || (*size > 0 && !llvm::all_of(inputsOf(op), isKnown)) ||
      type.getElement() == ElementType::String)
    return {*this, result};
  SmallVector<Known> elements;
  Dims integers;
  for (const std::optional<Known> &known : evaluateAll(result)) {
    if (!known || known->integer.complexity() > mostAtoms)
      return {*this, result};
    integers.push_back(resolve(known->integer));
    elements.push_back({integers.back(), known->real});
  }
  op->erase();
  if (llvm::all_of(integers, [](const Dim &dim) { return dim.isConstant(); }))
    return constant(toWeight(type, elements));
  return {*this, create<core::DimsOp>(type, ArrayRef(integers))};
}

void Graph::buildBody(Operation *op, size_t rank,
                      llvm::function_ref<Tensors(const Dims &)> yields) {
  llvm::SaveAndRestore inBody(body, &op->getRegion(0).emplaceBlock());
  llvm::SaveAndRestore beforeOp(scope.point, {op->getBlock(), op->getIterator()});
  Dims index;
  for (size_t axis = 0; axis < rank; ++axis)
    index.push_back(Dim::symbol(AtomKind::Axis, int64_t(axis)));
  SmallVector<Value> values;
  for (const Tensor &scalar : yields(index))
    values.push_back(reshape(scalar, {}).value());
  body->push_back(core::YieldOp::create(detached, location, values, nullptr));
}

Tensor Graph::constant(core::WeightAttr weight) {
  core::TensorType type = weight.getTensorType();
  if (type.getElement() != ElementType::String)
    return {*this, create<core::ConstantOp>(weight)};
  // A string is a pointer, which cannot stand among the weights.
  Tensor bytes = constant(core::WeightAttr::get(
      tensorType(ElementType::U8, Dim(weight.getBytes().size())), weight.getBlob()));
  Tensors strings =
      call("string_constant", {bytes, scalar(weight.size())}, type.withShape(Dim(weight.size())));
  return reshape(strings[0], type.getShape());
}

Tensor Graph::vector(ArrayRef<float> values) {
  return constant(ElementType::F32, Dim(values.size()), values);
}

Tensor Graph::vector(ArrayRef<int64_t> values) {
  return constant(ElementType::I64, Dim(values.size()), values);
}

Tensor Graph::vector(ArrayRef<Dim> values) {
  return emit<core::DimsOp>(ElementType::I64, Dim(values.size()), values);
}

Tensor Graph::vector(ArrayRef<StringRef> values) {
  return constant(
      core::WeightAttr::ofStrings(tensorType(ElementType::String, Dim(values.size())), values));
}

Tensor Graph::scalar(const Operand &value, ElementType type) {
  return cast(value.as(*this, type), type);
}

Tensor Graph::full(ArrayRef<Dim> shape, const Operand &value, ElementType type) {
  return expand(scalar(value, type), shape);
}

Tensor Graph::iota(const Dim &extent, int64_t axis, int64_t rank) {
  Dims shape(rank, 1);
  axis = normalizeAxis(axis, rank);
  shape[axis] = extent;
  return compute(shape, [&](const Dims &index) { return scalar(index[axis]); });
}

Tensor Graph::compute(ArrayRef<Dim> shape, llvm::function_ref<Tensor(const Dims &)> element) {
  auto op = create<core::ComputeOp>(tensorType(ElementType::Undefined, shape));
  buildBody(op, shape.size(), [&](const Dims &index) { return Tensors{element(index)}; });
  op.getResult().setType(tensorType(elementOf(yieldedBy(op)[0]), shape));
  return fold(op);
}

Dims Graph::dims(const Tensor &x) {
  for (const Dim &extent : x.shape())
    if (!extent.isConstant())
      throw DynamicExtentError(
          Message("a list of sizes or axes must have a fixed length, but has type ", x).symbolic,
          extent);
  if (typeOf(x.value()).getStaticSize() > mostDims)
    fail("a list of sizes or axes has type ", x, "; expected at most ", mostDims, " elements");
  auto [entry, isNew] = scope.read.try_emplace(x.value());
  Dims values = entry->second;
  if (isNew) {
    Tensor integers = cast(x, ElementType::I64);
    Dims symbols;
    Dims int32Sizes;
    SmallVector<std::optional<Known>> elements = evaluateSizes(integers.value(), int32Sizes);
    for (const Dim &size : int32Sizes)
      require(both(lessEqual(INT32_MIN, size), lessEqual(size, INT32_MAX)), "the size ", size,
              " overflows int32, in which the model computes it");
    auto isSimple = [](auto &known) { return known && known->integer.complexity() <= mostAtoms; };
    if (!llvm::all_of(elements, isSimple))
      symbols = defineSymbols(*this, integers.value(), AtomKind::Value);
    for (auto [n, known] : llvm::enumerate(elements))
      values.push_back(isSimple(known)                 ? known->integer
                       : x.type() == ElementType::Bool ? less(0, symbols[n])
                                                       : symbols[n]);
    scope.read[x.value()] = values;
  }
  for (Dim &value : values)
    value = resolve(value);
  return values;
}

Dim Graph::dim(const Tensor &x) {
  require(equal(x.size(), 1), "expected a single value, but got ", x);
  return dims(x.size() == 1 ? x : reshape(x, {}))[0];
}

std::optional<Axes> Graph::constantIntegers(const Tensor &x) {
  return constantElements<int64_t>(cast(x, ElementType::I64),
                                   [](const Known &known) { return known.integer.constantTerm(); });
}

std::optional<SmallVector<double>> Graph::constantFloats(const Tensor &x) {
  return constantElements<double>(isReal(x.type()) ? x : cast(x, ElementType::F64),
                                  [](const Known &known) { return known.real; });
}

Dim Graph::extent(const Dim &value) {
  Dim resolved = resolve(value);
  require(lessEqual(0, resolved), "a dimension cannot be ", resolved);
  bool isData = resolved.contains(AtomKind::Value);
  if (isData || resolved.isConstant())
    require(lessEqual(resolved, maxExtent), "a dimension of ", resolved, " is too large");
  if (!isData && resolved.complexity() <= mostAtoms)
    return max(resolved, 0);
  Dim symbol = defineExtentSymbol(*this, resolved);
  if (resolved.atom())
    scope.equalities[resolved] = symbol;
  return symbol;
}

Dims Graph::extents(const Tensor &x) {
  return llvm::map_to_vector<4>(dims(x), [&](const Dim &value) { return extent(value); });
}

Dim Graph::newSymbol(AtomKind kind) { return Dim::symbol(kind, nextSymbol.value()++); }

void Graph::check(const Dim &condition, const Message &message) {
  if (condition == 0)
    throw ShapeError(message.symbolic);
  if (condition.isConstant())
    return;
  create<core::CheckOp>(ArrayRef(condition), StringRef(message.format), ArrayRef(message.values));
  assume(condition);
}

void Graph::assume(const Dim &given) {
  Dim condition = resolve(given);
  bool holds = condition.atom();
  Dim subject = holds ? condition : 1 - condition;
  const Atom *atom = subject.atom();
  if (!atom || atom->range.low != 0 || atom->range.high != 1)
    return;
  scope.equalities[subject] = holds;
  condition.walk([&](const Dim &part) {
    if (part.atom()->kind == AtomKind::Size && condition.substitute(part, 0) == 0)
      scope.equalities[equal(part, 0)] = 0;
  });
  if (atom->kind == AtomKind::Equal && holds)
    unify(atom->operands[0], atom->operands[1]);
  if (atom->kind == (holds ? AtomKind::Min : AtomKind::Max))
    for (const Dim &part : atom->operands)
      assume(holds ? part : 1 - part);
}

void Graph::unify(const Dim &a, const Dim &b) {
  auto replaces = [](const Dim &x, const Dim &y) { return x.atom() && !y.contains(x); };
  // The simpler side stays, and of two symbols the extent, or else the earlier one.
  auto weight = [](const Dim &x) {
    return std::tuple(x.contains(AtomKind::Value), x.complexity(), x.atom() ? x.atom()->id : 0);
  };
  const auto &[light, heavy] = weight(a) < weight(b) ? std::tie(a, b) : std::tie(b, a);
  Dim difference = a - b;
  if (replaces(heavy, light)) {
    scope.equalities[heavy] = light;
    // Each member of a broadcast fits its result, under whatever name that now goes.
    if (heavy.atom()->kind == AtomKind::Broadcast)
      for (const Dim &member : heavy.atom()->operands)
        if (Dim again = broadcast(member, light); again != light && again != member)
          scope.equalities[again] = light;
  } else if (difference.terms().size() == 1 && difference.terms()[0].factors.size() == 1) {
    const Term &term = difference.terms()[0];
    if (std::optional<Dim> value = exactDiv(-Dim(difference.constantTerm()), term.coefficient))
      scope.equalities[term.factor(0)] = *value;
  } else if (replaces(light, heavy) && heavy.range().low >= light.range().low) {
    scope.equalities[light] = heavy;
  }
}

Dim Graph::resolve(const Dim &dim) const {
  Dim resolved = dim;
  for (int round = 0; round < 8 && !resolved.isConstant() && !scope.equalities.empty(); ++round) {
    Dim next = resolved.substitute([&](const Dim &atom) {
      auto found = scope.equalities.find(atom);
      return found == scope.equalities.end() ? decideForPositive(atom, scope.equalities)
                                             : found->second;
    });
    if (next == resolved)
      break;
    resolved = next;
  }
  return resolved;
}

Value Graph::resolve(Value tensor) {
  if (scope.equalities.empty())
    return tensor;
  Value latest = scope.assumed.lookup_or(tensor, tensor);
  Dims shape = llvm::map_to_vector<4>(shapeOf(latest), [&](auto &dim) { return resolve(dim); });
  if (ArrayRef(shape) == shapeOf(latest))
    return latest;
  Value assumed = create<core::AssumeOp>(typeOf(tensor).withShape(shape), tensor);
  return scope.assumed[tensor] = assumed;
}

Type Graph::boxType(ElementType type, ArrayRef<Dim> shape) const {
  return core::BoxType::get(context(), tensorType(type, shape));
}

Value Graph::box(const Tensor &x) {
  return create<core::BoxOp>(boxType(x.type(), x.shape()), x.value());
}

Tensor Graph::unbox(Value box) {
  Type content = llvm::cast<core::BoxType>(box.getType()).getContent();
  return unbox(box, llvm::cast<core::TensorType>(content));
}

Tensor Graph::unbox(Value box, core::TensorType type) {
  Dims shape(type.getShape()), defined;
  for (Dim &dim : shape)
    if (dim.contains(AtomKind::Unknown))
      dim = defined.emplace_back(newSymbol(AtomKind::Size));
  return {*this, create<core::UnboxOp>(type.withShape(shape), box, ArrayRef(defined))};
}

ResultRange Graph::call(StringRef kernel, ValueRange inputs, TypeRange results) {
  return create<core::CallOp>(results, kernel, inputs).getResults();
}

Tensors Graph::call(StringRef kernel, ArrayRef<Tensor> inputs, ArrayRef<core::TensorType> results) {
  auto boxes = llvm::map_to_vector(inputs, [&](const Tensor &x) { return box(x); });
  auto types = llvm::map_to_vector(
      results, [&](core::TensorType type) { return boxType(type.getElement(), type.getShape()); });
  return llvm::map_to_vector<4>(call(kernel, ValueRange(boxes), TypeRange(types)),
                                [&](Value result) { return unbox(result); });
}

} // namespace nicolo
