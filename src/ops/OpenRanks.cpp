// Tensors whose rank is known only at run time. Each stays boxed, with one alternative for each
// rank that it may have, so the state does not grow with the number of paths that lead to it.
#include "ops/Regions.h"

#include <map>

using namespace mlir;

namespace nicolo {

Value RegionBuilder::defineOpenTensor(Value box, OpenTensor open) {
  openTensors[box] = std::move(open);
  return unboxIfDecided(box);
}

Value RegionBuilder::defineByRank(Value box, ArrayRef<core::TensorType> types, bool isExhaustive) {
  Type scalarType = builder.boxType(ElementType::I64, {});
  Dim rank = builder.dim(builder.unbox(builder.call("rank", box, scalarType)[0]));
  OpenTensor open{{}, isExhaustive ? 1 : lessEqual(rank, maxOpenRank)};
  for (core::TensorType type : types)
    open.alternatives.push_back({equal(rank, type.getRank()), type});
  return defineOpenTensor(box, std::move(open));
}

OpenTensor RegionBuilder::getOpenTensor(Value value) {
  if (isa<core::TensorType>(value.getType()))
    return {{{1, typeOf(builder.resolve(value))}}};
  const OpenTensor &defined = openTensors.at(value);
  OpenTensor open{{}, builder.resolve(defined.isCovered), defined.source};
  for (const auto &[given, type] : defined.alternatives) {
    Dim condition = builder.resolve(given);
    if (condition == 1)
      return {{{1, type}}, 1, defined.source};
    if (condition != 0)
      open.alternatives.push_back({condition, type});
  }
  return open;
}

OpenTensor RegionBuilder::exportOpenTensor(Value value, int64_t firstSymbol) {
  OpenTensor open = getOpenTensor(value);
  for (auto &[condition, type] : open.alternatives) {
    type = llvm::cast<core::TensorType>(eraseSymbolsFrom(type, firstSymbol));
    if (usesSymbolsFrom(condition, firstSymbol))
      condition = Dim::unknown();
  }
  return open;
}

void RegionBuilder::requireCovered(const OpenTensor &open) {
  builder.require(open.alternatives.empty() ? 0 : open.isCovered,
                  "a tensor whose rank is open may have at most ", maxOpenRank, " axes");
}

Tensor RegionBuilder::unboxAs(Value box, core::TensorType type) {
  Value source = openTensors.at(box).source;
  if (source && !llvm::is_contained(type.getShape(), Dim::unknown())) {
    Dims shape = llvm::map_to_vector<4>(type.getShape(),
                                        [&](const Dim &dim) { return builder.resolve(dim); });
    return reshape(builder(source), shape);
  }
  return builder.unbox(box, type);
}

Value RegionBuilder::unboxIfDecided(Value value) {
  if (!getBoxedType(value.getType()))
    return value;
  OpenTensor open = getOpenTensor(value);
  if (open.alternatives.size() != 1 || open.isCovered != 1)
    return value;
  builder.assume(open.alternatives[0].condition);
  return unboxAs(value, open.alternatives[0].type).value();
}

Value RegionBuilder::mergeOpenTensors(Value box, ArrayRef<Side> sides,
                                      ArrayRef<OpenTensor> tensors) {
  constexpr int64_t maxConditionAtomCount = 16;
  if (llvm::any_of(tensors, [](const OpenTensor &open) { return open.isCovered != 1; }))
    return builder.fromHeap(box);
  struct MergedRank {
    core::TensorType type;
    Dim condition = 0;
    Dims innerConditions;
  };
  std::map<int64_t, MergedRank> ranks;
  for (auto [side, open] : llvm::zip_equal(sides, tensors))
    for (const auto &[condition, type] : open.alternatives) {
      MergedRank &merged = ranks[type.getRank()];
      merged.type =
          merged.type ? llvm::cast<core::TensorType>(builder.joinTypes(merged.type, type)) : type;
      merged.innerConditions.push_back(condition);
      // Unknown conditions are not equal to each other, so they must not be simplified.
      bool isUnknown = condition == Dim::unknown() || merged.condition == Dim::unknown();
      merged.condition =
          isUnknown ? Dim::unknown() : either(merged.condition, both(side.condition, condition));
    }
  OpenTensor result;
  SmallVector<core::TensorType> types;
  bool needsRankSymbol = false;
  for (const auto &[type, condition, innerConditions] : llvm::make_second_range(ranks)) {
    bool isIndependent = innerConditions.size() == sides.size() && llvm::all_equal(innerConditions);
    const Dim &simplest = isIndependent ? innerConditions[0] : condition;
    needsRankSymbol |= simplest == Dim::unknown() || simplest.complexity() > maxConditionAtomCount;
    result.alternatives.push_back({simplest, type});
    types.push_back(type);
  }
  return needsRankSymbol ? defineByRank(box, types) : defineOpenTensor(box, std::move(result));
}

Results RegionBuilder::forEachRank(Value value, llvm::function_ref<Results(const Tensor &)> body) {
  builder.require(isa<core::TensorType, core::BoxType>(value.getType()), "a value is not a tensor");
  if (isa<core::TensorType>(value.getType()))
    return body(builder(value));
  OpenTensor open = getOpenTensor(value);
  requireCovered(open);
  Sides sides;
  for (const auto &[condition, type] : open.alternatives) {
    Side &side = sides.emplace_back(openSide(condition));
    runInSide(side, [&] { side.results = body(unboxAs(value, type)); });
  }
  return closeSides(sides);
}

} // namespace nicolo
