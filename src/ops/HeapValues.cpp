// The types of heap values, in which values cross the borders of branches and loops.
#include "ops/Optionals.h"
#include "ops/Regions.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace nicolo {
namespace {

/// Rebuilds a heap type round a changed tensor type.
Type mapTensor(Type type, llvm::function_ref<core::TensorType(core::TensorType)> change) {
  return llvm::TypeSwitch<Type, Type>(type)
      .Case([&](core::TensorType tensor) { return change(tensor); })
      .Case<core::BoxType, core::SequenceType, core::OptionalType>([&](auto holder) {
        return decltype(holder)::get(type.getContext(), mapTensor(holder.getContent(), change));
      })
      .Default(type);
}

} // namespace

core::TensorType getBoxedType(Type type) {
  auto box = dyn_cast<core::BoxType>(type);
  return box ? cast<core::TensorType>(box.getContent()) : nullptr;
}

Type getUnrankedBoxType(Graph &graph, ElementType type) {
  return heapType(core::TensorType::getUnranked(graph.context(), type));
}

core::TensorType getInnerTensorType(Type type) {
  core::TensorType found;
  mapTensor(type, [&](core::TensorType tensor) { return found = tensor; });
  return found;
}

Type replaceInnerTensorType(Type type, core::TensorType tensor) {
  return mapTensor(type, [&](auto) { return tensor; });
}

bool isEmptySequenceMark(core::TensorType type) { return type.getShape() == ArrayRef(Dim(-1)); }

bool usesSymbolsFrom(const Dim &dim, int64_t firstSymbol) {
  bool found = false;
  dim.walk(
      [&](const Dim &part) { found |= part.atom()->isSymbol() && part.atom()->id >= firstSymbol; });
  return found;
}

Type eraseSymbolsFrom(Type type, int64_t firstSymbol) {
  return mapTensor(type, [&](core::TensorType tensor) {
    Dims shape(tensor.getShape());
    for (Dim &dim : shape)
      if (usesSymbolsFrom(dim, firstSymbol))
        dim = Dim::unknown();
    return tensor.hasRank() ? tensor.withShape(shape) : tensor;
  });
}

Value convertToJoinedType(Graph &graph, Value value, Type joinedType) {
  bool needsOptional =
      isa<core::OptionalType>(joinedType) && !isa<core::OptionalType>(value.getType());
  return needsOptional ? optionalOf(graph, value) : value;
}

Type Builder::emptySequenceType(ElementType type) const {
  return core::SequenceType::get(context(), tensorType(type, Dim(-1)));
}

Type Builder::joinTypes(Type a, Type b) const {
  if (a == b)
    return a;
  // A body may yield a plain value where it was given an optional one.
  for (auto [optional, other] : {std::pair(a, b), std::pair(b, a)})
    if (auto holder = dyn_cast<core::OptionalType>(optional);
        holder && !isa<core::OptionalType>(other))
      return core::OptionalType::get(context(), joinTypes(holder.getContent(), contentType(other)));
  core::TensorType x = getInnerTensorType(a), y = getInnerTensorType(b);
  if (!x || !y || replaceInnerTensorType(a, y) != b)
    fail("a value cannot be of different kinds on different paths");
  if (x.getElement() != y.getElement() && x.getElement() != ElementType::Undefined)
    fail("a value cannot be ", x.getElement(), " on one path and ", y.getElement(), " on another");
  if (isEmptySequenceMark(x) || isEmptySequenceMark(y))
    return isEmptySequenceMark(x) ? b : a;
  if (!x.hasRank() || !y.hasRank() || x.getRank() != y.getRank())
    return replaceInnerTensorType(a, core::TensorType::getUnranked(context(), x.getElement()));
  Dims shape(x.getShape());
  for (auto [dim, other] : llvm::zip(shape, y.getShape()))
    dim = resolve(dim) == resolve(other) ? dim : Dim::unknown();
  return replaceInnerTensorType(a, x.withShape(shape));
}

Value Builder::toHeap(Value value) {
  return isa<core::TensorType>(value.getType()) ? box({*this, value}) : value;
}

Value Builder::fromHeap(Value value) {
  core::TensorType type = getBoxedType(value.getType());
  if (!type)
    return value;
  require(!isEmptySequenceMark(type), "the sequence is empty");
  if (type.hasRank())
    return unbox(value).value();
  auto types = llvm::map_to_vector(llvm::seq(RegionBuilder::maxOpenRank + 1), [&](int64_t rank) {
    return tensorType(type.getElement(), Dims(rank, Dim::unknown()));
  });
  return regions->defineByRank(value, types, /*isExhaustive=*/false);
}

Value Builder::sequence(ElementType type, ArrayRef<Tensor> elements) {
  Type joined = emptySequenceType(type);
  SmallVector<Value> boxes;
  for (const Tensor &element : elements) {
    boxes.push_back(box(element));
    joined = joinTypes(joined, core::SequenceType::get(context(), element.value().getType()));
  }
  return call("sequence_construct", ValueRange(boxes), joined)[0];
}

Value Builder::inserted(Value sequence, Value element, const Tensor &position) {
  SmallVector<Value> inputs{sequence, toHeap(element)};
  Type content = contentType(inputs[1].getType());
  if (position)
    inputs.push_back(box(cast(position, ElementType::I64)));
  return call("sequence_insert", ValueRange(inputs),
              joinTypes(sequence.getType(), core::SequenceType::get(context(), content)))[0];
}

} // namespace nicolo
