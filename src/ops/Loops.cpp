// Loops, whose bodies are lowered again until the types of the carried values stop widening. Only
// the outermost loop of a nest repeats, or the time would be exponential in the depth.
#include "ops/Optionals.h"
#include "ops/Regions.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace nicolo {
namespace {

/// Returns `initial` with the widenings of `recorded`, which has the symbols of an earlier pass.
Type applyWidening(Type initial, Type recorded, int64_t firstLocalSymbol) {
  core::TensorType start = getInnerTensorType(initial), end = getInnerTensorType(recorded);
  if (!start || !end.hasRank() || isEmptySequenceMark(start))
    return eraseSymbolsFrom(recorded, firstLocalSymbol);
  Dims shape(start.getShape());
  for (auto [dim, widened] : llvm::zip_equal(shape, end.getShape()))
    if (widened == Dim::unknown())
      dim = widened;
  return replaceInnerTensorType(recorded, start.withShape(shape));
}

/// Keeps the kind, the element type and the rank of `type`.
Type eraseExtents(Type type) {
  core::TensorType tensor = getInnerTensorType(type);
  if (!tensor || !tensor.hasRank() || isEmptySequenceMark(tensor))
    return type;
  return replaceInnerTensorType(type, tensor.withShape(Dims(tensor.getRank(), Dim::unknown())));
}

} // namespace

/// `count` is the length of `sequence`, or unknown.
Value RegionBuilder::stackScanOutput(Value sequence, const OpenTensor &element, const Dim &count) {
  core::TensorType elementType = getInnerTensorType(sequence.getType());
  ElementType type = elementType.getElement();
  Dims emptyShape = join(Dim(0), elementType.getShape());
  std::ranges::replace(emptyShape, Dim::unknown(), 0);
  Type stackedType = elementType.hasRank()
                         ? builder.boxType(type, join(count, elementType.getShape()))
                         : getUnrankedBoxType(builder, type);
  Value empty = builder.box(builder.full(emptyShape, 0, type));
  Value stacked = builder.call("sequence_stack", ValueRange{sequence, empty}, stackedType)[0];
  if (elementType.hasRank() || element.isCovered != 1)
    return builder.fromHeap(stacked);
  SmallVector<core::TensorType> types;
  for (const RankAlternative &each : element.alternatives)
    types.push_back(builder.tensorType(type, join(count, each.type.getShape())));
  // Without an iteration, the result is an empty vector.
  if (core::TensorType vector = builder.tensorType(type, count);
      count.range().low <= 0 && !llvm::is_contained(types, vector))
    types.push_back(vector);
  return defineByRank(stacked, types);
}

Results RegionBuilder::buildLoopOnce(const Dim &count, ArrayRef<Value> initial,
                                     SmallVectorImpl<Type> &types, LoopBody body) {
  Side side = openSide(1);
  Block &block = side.region->front();
  Dim counter = builder.newSymbol(AtomKind::Size);
  SmallVector<Type> widened;
  SmallVector<OpenTensor> elements;
  SmallVector<bool> isWrapped;
  bool alwaysProceeds = false;
  runInSide(side, [&] {
    Results carried;
    for (Type type : types)
      carried.push_back(builder.fromHeap(block.addArgument(type, builder.location)));
    Builder::Step step = body(counter, carried);
    builder.require(step.carried.size() == types.size(), "the body must yield ", types.size(),
                    " carried values");
    auto yielded = llvm::map_to_vector(
        step.carried, [&](Value value) { return builder.toHeap(unboxIfDecided(value)); });
    for (auto [type, value] : llvm::zip(types, yielded)) {
      widened.push_back(
          builder.joinTypes(type, eraseSymbolsFrom(value.getType(), side.firstLocalSymbol)));
      Value plain = std::exchange(value, convertToJoinedType(builder, value, widened.back()));
      isWrapped.push_back(plain != value);
    }
    for (Value given : step.gathered) {
      builder.require(isa<core::TensorType, core::BoxType>(given.getType()),
                      "a scan output must be a tensor");
      Value element = unboxIfDecided(given);
      elements.push_back(exportOpenTensor(element, side.firstLocalSymbol));
      element = builder.toHeap(element);
      Type content = eraseSymbolsFrom(contentType(element.getType()), side.firstLocalSymbol);
      Type listType = core::SequenceType::get(builder.context(), content);
      yielded.push_back(builder.inserted(block.addArgument(listType, builder.location), element));
    }
    alwaysProceeds = builder.resolve(step.proceed) == 1;
    builder.create<core::YieldOp>(yielded,
                                  alwaysProceeds ? nullptr : builder.attribute(step.proceed));
  });
  if (side.failure)
    throw NodeError(*side.failure, /*isShapeError=*/true);
  loopNest->hasWidened |= types != widened;
  types = widened;

  SmallVector<Value> inits;
  for (auto [value, type] : llvm::zip(initial, types))
    inits.push_back(convertToJoinedType(builder, value, type));
  for (BlockArgument list : block.getArguments().drop_front(types.size())) {
    inits.push_back(builder.sequence(getInnerTensorType(list.getType()).getElement()));
    widened.push_back(list.getType());
  }
  auto op =
      builder.create<core::LoopOp>(TypeRange(widened), ArrayRef(counter), ArrayRef(count), inits);
  op.getBody().takeBody(*side.region);
  Results results;
  // A result is of the kind that the body yields.
  for (auto [carried, wrapped] : llvm::zip(op.getResults(), isWrapped))
    results.push_back(builder.fromHeap(wrapped ? valueIn(builder, carried) : carried));
  for (auto [list, element] : llvm::zip(op.getResults().drop_front(types.size()), elements))
    results.push_back(stackScanOutput(
        list, element, alwaysProceeds ? builder.extent(max(count, 0)) : Dim::unknown()));
  return results;
}

Results RegionBuilder::buildNestedLoop(const Dim &count, ArrayRef<Value> initial, LoopBody body) {
  auto types = llvm::to_vector_of<Type>(ValueRange(initial).getTypes());
  Attribute location = LocationAttr(builder.location);
  Type signature = TupleType::get(builder.context(), llvm::map_to_vector(types, eraseExtents));
  std::tuple key(location, loopNest->loopCounts[location]++, signature);
  for (auto [type, recorded] : llvm::zip(types, loopNest->widenedTypes.lookup(key)))
    type = applyWidening(type, recorded, loopNest->firstLocalSymbol);
  llvm::scope_exit record([&] { loopNest->widenedTypes[key] = types; });
  return buildLoopOnce(count, initial, types, body);
}

Results RegionBuilder::buildLoop(const Dim &count, const Results &given, LoopBody body) {
  auto initial = llvm::map_to_vector(
      given, [&](Value value) { return builder.toHeap(unboxIfDecided(value)); });
  if (loopNest)
    return buildNestedLoop(count, initial, body);
  LoopNestState state{builder.symbolCount()};
  llvm::SaveAndRestore inNest(loopNest, &state);
  auto types = llvm::to_vector_of<Type>(ValueRange(initial).getTypes());
  for (;;) {
    state.hasWidened = false;
    state.loopCounts.clear();
    Side pass = openSide(1);
    runInSide(pass, [&] { pass.results = buildLoopOnce(count, initial, types, body); });
    // A failure may be due to a type that was too narrow.
    if (state.hasWidened)
      continue;
    if (pass.failure)
      throw NodeError(*pass.failure, /*isShapeError=*/true);
    inlineSide(pass);
    return pass.results;
  }
}

Results Builder::loop(const Dim &count, const Results &initial,
                      llvm::function_ref<Step(const Dim &, const Results &)> body) {
  return regions->buildLoop(count, initial, body);
}

} // namespace nicolo
