// Tensors, their elements, and the elementwise functions and reductions over them.
#include "core/Tensor.h"

#include "core/Evaluate.h"
#include "core/Graph.h"
#include "core/Indexing.h"
#include "core/ShapeError.h"

using namespace mlir;

namespace nicolo {
namespace {

Tensor load(const Tensor &x, ArrayRef<Operand> index, Value fill) {
  Graph &graph = x.graph();
  graph.require(int64_t(index.size()) == x.rank(), "cannot index ", x, " by ", index.size(),
                " positions");
  Dims dims;
  SmallVector<Value> positions;
  for (const Operand &operand : index) {
    if (const Dim *dim = operand.dim()) {
      dims.push_back(*dim);
      continue;
    }
    Value position = reshape(graph.scalar(operand), {}).value();
    if (std::optional<Known> known = evaluate(position, {})) {
      dims.push_back(known->integer);
    } else {
      dims.push_back(Dim::symbol(AtomKind::Operand, int64_t(positions.size())));
      positions.push_back(position);
    }
  }
  return graph.emit<core::LoadOp>(x.type(), {}, x.value(), positions, fill, ArrayRef(dims));
}

/// Makes the map of tensors that have their final types.
Tensor emitMap(Fn fn, ElementType type, Tensors inputs) {
  Graph &graph = inputs[0].graph();
  Dims shape;
  for (const Tensor &input : inputs)
    shape = broadcastShape(graph, shape, input.shape());
  SmallVector<Value> values;
  for (const Tensor &input : inputs)
    values.push_back((input.rank() == 0 ? input : withRank(input, int64_t(shape.size()))).value());
  return graph.emit<core::MapOp>(type, shape, fn, values);
}

const Tensor *firstTensor(ArrayRef<Operand> operands) {
  const Operand *found = llvm::find_if(operands, [](const Operand &x) { return x.tensor(); });
  return found == operands.end() ? nullptr : found->tensor();
}

Tensors widenAlike(Graph &graph, ElementType type, ArrayRef<Operand> operands) {
  Tensors inputs;
  for (const Operand &operand : operands) {
    inputs.push_back(widen(operand.as(graph, arithmeticType(type))));
    graph.require(inputs.back().type() == inputs[0].type(), "cannot combine ", inputs[0], " with ",
                  inputs.back());
  }
  return inputs;
}

} // namespace

Value Tensor::value() const { return owner->resolve(defined); }
int64_t Tensor::axis(int64_t axis) const { return normalizeAxis(axis, rank()); }

Tensor Tensor::at(ArrayRef<Operand> index) const { return load(*this, index, nullptr); }
Tensor Tensor::at(const Dims &index) const { return at(Index(index.begin(), index.end())); }

Tensor Tensor::atOr(ArrayRef<Operand> index, const Operand &fill) const {
  return load(*this, index, reshape(owner->scalar(fill, type()), {}).value());
}

Tensor Tensor::atOr(const Dims &index, const Operand &fill) const {
  return atOr(Index(index.begin(), index.end()), fill);
}

Tensor Operand::as(Graph &graph, ElementType type) const {
  if (tensor())
    return *tensor();
  if (type == ElementType::String) // the null pointer is the empty string
    return bitcast(graph.scalar(0), type);
  if ((type == ElementType::Complex64 || type == ElementType::Complex128) && dim() && *dim() == 0)
    return graph.constant<char>(type, {}, std::vector<char>(byteWidth(type)));
  if (dim()) {
    Tensor integer = graph.emit<core::DimsOp>(ElementType::I64, {}, ArrayRef(*dim()));
    return cast(integer, type);
  }
  return cast(graph.constant<double>(ElementType::F64, {}, std::get<double>(held)), type);
}

int64_t normalizeAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    throw ShapeError(Message("axis ", axis, " is out of range for rank ", rank).symbolic);
  return axis < 0 ? axis + rank : axis;
}

Axes normalizeAxes(ArrayRef<int64_t> axes, int64_t rank) {
  Axes sorted = llvm::map_to_vector(axes, [&](int64_t axis) { return normalizeAxis(axis, rank); });
  llvm::sort(sorted);
  if (auto *repeated = std::ranges::adjacent_find(sorted); repeated != sorted.end())
    throw ShapeError(Message("axis ", *repeated, " is given twice").symbolic);
  return sorted;
}

Tensor map(Fn fn, ArrayRef<Operand> operands) {
  const Tensor &first = *firstTensor(operands);
  Tensors inputs = widenAlike(first.graph(), first.type(), operands);
  ElementType type = inputs[0].type();
  if (isStorageOnly(type) || (fn >= Fn::Floor && !isFloat(type)) ||
      (fn >= Fn::BitAnd && fn <= Fn::ShiftRight && isFloat(type)))
    Graph::fail("cannot apply ", stringifyFn(fn), " to ", inputs[0]);
  bool compares = fn == Fn::Equal || fn == Fn::Less || fn == Fn::LessEqual;
  return emitMap(fn, compares ? ElementType::Bool : type, inputs);
}

Tensor bitcast(const Tensor &x, ElementType type) {
  if (byteWidth(x.type()) != byteWidth(type))
    Graph::fail("cannot read the bits of ", x, " as ", type);
  return x.type() == type ? x : emitMap(Fn::Bitcast, type, {x});
}

Tensor where(const Tensor &condition, const Operand &a, const Operand &b) {
  Graph &graph = condition.graph();
  graph.require(condition.type() == ElementType::Bool, "a condition cannot be ", condition);
  const Tensor *x = a.tensor(), *y = b.tensor();
  Tensors inputs =
      x && y && x->type() == y->type() ? Tensors{*x, *y}
      : x || y
          ? widenAlike(graph, (x ? x : y)->type(), {a, b})
          : widenAlike(graph, a.dim() && b.dim() ? ElementType::I64 : ElementType::F32, {a, b});
  inputs.insert(inputs.begin(), condition);
  return emitMap(Fn::Select, inputs[1].type(), inputs);
}

Tensor checkedIndex(const Tensor &position, const Dim &extent) {
  return map(Fn::Index, {cast(position, ElementType::I64), extent});
}

Tensor reduce(Fn fn, const Tensor &x, ArrayRef<int64_t> axes) {
  Tensor input = widen(x);
  Axes sorted = normalizeAxes(axes, x.rank());
  Dims shape(input.shape());
  llvm::erase_if(sorted, [&](int64_t axis) { return std::exchange(shape[axis], 1) == 1; });
  if (sorted.empty())
    return input;
  return x.graph().emit<core::ReduceOp>(input.type(), shape, fn, input.value(), ArrayRef(sorted));
}

Tensor mean(const Tensor &x, ArrayRef<int64_t> axes) {
  return sum(x, axes) / product(permute(x.shape(), normalizeAxes(axes, x.rank())));
}

Tensor scan(Fn fn, const Tensor &x, int64_t axis) {
  Tensor input = widen(x);
  return x.graph().emit<core::ScanOp>(input.type(), x.shape(), fn, input.value(), x.axis(axis));
}

Tensor scatter(Fn fn, const Tensor &into, ArrayRef<Dim> domain,
               llvm::function_ref<Update(const Dims &)> update) {
  Graph &graph = into.graph();
  Value base = (fn == Fn::Select ? into : widen(into)).value();
  auto op = graph.create<core::ScatterOp>(base.getType(), fn, base, domain);
  graph.buildBody(op, domain.size(), [&](const Dims &index) {
    Update made = update(index);
    graph.require(int64_t(made.position.size()) == into.rank(), "cannot index ", into, " by ",
                  made.position.size(), " positions");
    Tensors yields{cast(made.value, elementOf(base))};
    for (const Operand &position : made.position)
      yields.push_back(graph.scalar(position));
    return yields;
  });
  return graph(op);
}

} // namespace nicolo
