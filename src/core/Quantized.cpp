// Recognises dequantised tensors, and packs integers into words.
#include "core/Quantized.h"

#include "core/Access.h"
#include "core/Graph.h"
#include "core/Indexing.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {
namespace {

constexpr llvm::StringLiteral blocksAttribute = "blocks", exactAttribute = "exact";

bool isByte(ElementType type) { return type == U8 || type == I8; }

/// The bounds of an i32 zero point that is a constant, or is widened from 8 bits.
std::optional<Range> rangeOf(Value zero) {
  auto throughViews = [](Value value) {
    while (isView(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    return value;
  };
  zero = throughViews(zero);
  if (auto map = zero.getDefiningOp<core::MapOp>();
      map && map.getFn() == Fn::Cast && isByte(elementOf(map.getInputs()[0])))
    zero = throughViews(map.getInputs()[0]);
  auto constant = zero.getDefiningOp<core::ConstantOp>();
  if (!constant || constant.getValue().size() == 0) {
    ElementType type = elementOf(zero);
    return isByte(type) ? std::optional(Range{lowestInteger(type), highestInteger(type)})
                        : std::nullopt;
  }
  Range range{INT64_MAX, INT64_MIN};
  for (int64_t n : llvm::seq<int64_t>(constant.getValue().size())) {
    int64_t value = constant.getValue().getInteger(n);
    range = {std::min(range.low, value), std::max(range.high, value)};
  }
  return range;
}

/// Walks from a tensor towards its source, and keeps track of which element it has come to.
class Walk {
public:
  explicit Walk(const Tensor &x)
      : value(x.value()), graph(x.graph()), shape(x.shape()), start(AccessTracer().newIndex(shape)),
        index(start) {}

  /// Steps to the first operand, if the next op that is no view is a map of `fn`.
  core::MapOp take(Fn fn) {
    for (Operation *op = value.getDefiningOp(); isView(op); op = value.getDefiningOp()) {
      value = views.emplace_back(op)->getOperand(0);
      index = operandIndex(op, value, index);
    }
    auto map = value.getDefiningOp<core::MapOp>();
    if (!map || map.getFn() != fn || shapeOf(map.getInputs()[0]) != shapeOf(value))
      return {};
    value = map.getInputs()[0];
    return map;
  }

  /// The second operand of the map that was just taken, laid over the tensor at the start.
  Tensor parameter(core::MapOp map) const {
    Tensor given = graph(map.getInputs()[1]);
    if (given.size() == 1)
      return reshape(given, {});
    Dims at = operandIndex(map, given.value(), index), own = shape;
    for (auto [extent, variable] : llvm::zip(own, start))
      if (variable == 0 || llvm::none_of(at, [&](const Dim &d) { return d.contains(variable); }))
        extent = 1;
    return graph.compute(own, [&](const Dims &outer) {
      auto rename = [&](const Dim &atom) {
        const Dim *found = llvm::find(start, atom);
        return found == start.end() ? std::nullopt : std::optional(outer[found - start.begin()]);
      };
      return given.at(llvm::map_to_vector<4>(at, [&](auto &d) { return d.substitute(rename); }));
    });
  }

  /// The present value under the views that were passed.
  Tensor viewed() const {
    Value result = value;
    for (Operation *view : llvm::reverse(views)) {
      Operation *copy = view->clone();
      copy->setOperand(0, result);
      result = copy->getResult(0);
      result.setType(typeOf(result).withElement(elementOf(value)));
      graph.scope.point.getBlock()->getOperations().insert(graph.scope.point.getPoint(), copy);
    }
    return graph(result);
  }

  Value value;

private:
  Graph &graph;
  Dims shape, start, index;
  SmallVector<Operation *> views;
};

} // namespace

std::optional<Quantized> Quantized::match(const Tensor &x) {
  Walk walk(x);
  Quantized found;
  if (x.type() == F32) {
    core::MapOp scaling = walk.take(Fn::Mul);
    Walk atScale = walk;
    if (!scaling || !walk.take(Fn::Cast) || elementOf(walk.value) != I32)
      return std::nullopt;
    found.scale = atScale.parameter(scaling);
  } else if (x.type() != I32) {
    return std::nullopt;
  }
  core::MapOp centring = walk.take(Fn::Sub);
  std::optional<Range> range = centring ? rangeOf(centring.getInputs()[1]) : Range{0, 0};
  if (!range)
    return std::nullopt;
  found.zero =
      range->low == range->high ? x.graph().scalar(range->low, I32) : walk.parameter(centring);
  if (!walk.take(Fn::Cast))
    return std::nullopt;
  ElementType type = elementOf(walk.value);
  if (!isByte(type) || range->low < lowestInteger(type) || range->high > highestInteger(type))
    return std::nullopt;
  found.data = walk.viewed();
  return found;
}

Tensor narrowExactly(const Tensor &x, ElementType type) {
  Tensor result = cast(x, type);
  if (auto map = result.value().getDefiningOp<core::MapOp>(); map && map.getFn() == Fn::Cast)
    map->setAttr(exactAttribute, UnitAttr::get(map.getContext()));
  return result;
}

Value undoneNarrowing(core::MapOp op) {
  auto inner = op.getInputs()[0].getDefiningOp<core::MapOp>();
  return op.getFn() == Fn::Cast && inner && inner->hasAttr(exactAttribute) &&
                 inner.getInputs()[0].getType() == op.getType()
             ? inner.getInputs()[0]
             : nullptr;
}

Tensor packWords(const Tensor &x, int64_t axis) {
  int64_t bits = bitWidth(x.type()), perWord = 32 / bits;
  Dims shape(x.shape());
  axis = x.axis(axis);
  shape[axis] = floorDiv(shape[axis], perWord);
  return x.graph().compute(shape, [&](Dims index) {
    Dim first = index[axis] * perWord;
    Tensor word;
    for (int64_t part : llvm::seq(perWord)) {
      index[axis] = first + part;
      Tensor placed = cast(bitcast(x.at(index), bits == 8 ? U8 : U16), I32) << (part * bits);
      word = word ? word | placed : placed;
    }
    return word;
  });
}

std::optional<BlockLayout> BlockLayout::of(Operation *op) {
  auto numbers = op->getAttrOfType<DenseI64ArrayAttr>(blocksAttribute);
  return numbers ? std::optional(BlockLayout{numbers[0], numbers[1], numbers[2] != 0})
                 : std::nullopt;
}

void BlockLayout::attachTo(Operation *op) const {
  op->setAttr(blocksAttribute, DenseI64ArrayAttr::get(op->getContext(), {bits, size, hasZeros}));
}

} // namespace nicolo
