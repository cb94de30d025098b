// Branches with any number of sides. Results cross their borders on the heap, and get new symbols
// where the sides differ.
#include "ops/Regions.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace nicolo {

NodeError describeCurrentError(Location location) {
  try {
    throw;
  } catch (const NodeError &error) {
    return error;
  } catch (const ShapeError &error) {
    return {describeNode(location) + error.what(), /*isShapeError=*/true};
  } catch (const Error &error) {
    return {describeNode(location) + error.what(), /*isShapeError=*/false};
  }
}

RegionBuilder::Side RegionBuilder::openSide(const Dim &condition) {
  auto region = std::make_unique<Region>();
  Graph::Scope scope = builder.nested(&region->emplaceBlock());
  Side side{
      condition, std::move(region), std::move(scope), {{}, builder.frame}, builder.symbolCount()};
  runInSide(side, [&] { builder.assume(condition); });
  return side;
}

void RegionBuilder::runInSide(Side &side, llvm::function_ref<void()> body) {
  std::swap(builder.scope, side.scope);
  llvm::scope_exit restoreScope([&] { std::swap(builder.scope, side.scope); });
  llvm::SaveAndRestore inFrame(builder.frame, &side.frame);
  try {
    body();
  } catch (const Error &) {
    NodeError error = describeCurrentError(builder.location);
    if (!error.isShapeError)
      throw error;
    side.failure = error.what();
  }
}

Results RegionBuilder::closeSides(Sides &sides) {
  auto hasFailed = [](const Side &side) { return side.failure.has_value(); };
  if (llvm::all_of(sides, hasFailed))
    throw NodeError(*sides.front().failure, /*isShapeError=*/true);
  for (const Side &side : llvm::make_filter_range(sides, hasFailed)) {
    // The failure names its own node.
    llvm::SaveAndRestore<Location> unnamed(builder.location, UnknownLoc::get(builder.context()));
    builder.require(1 - side.condition, *side.failure);
  }
  std::erase_if(sides, hasFailed);
  if (sides.size() > 1)
    return mergeSides(sides);
  inlineSide(sides.front());
  return sides.front().results;
}

void RegionBuilder::inlineSide(Side &side) {
  OpBuilder::InsertPoint point = builder.scope.point;
  point.getBlock()->getOperations().splice(point.getPoint(), side.region->front().getOperations());
  builder.scope = std::move(side.scope);
  builder.scope.point = point;
  for (auto [source, value] : side.frame.values)
    builder.frame->values[source] = value;
}

ValueRange RegionBuilder::buildIfChain(MutableArrayRef<Side> sides, TypeRange types) {
  auto op = builder.create<core::IfOp>(types, ArrayRef(sides.front().condition));
  op.getThenRegion().takeBody(*sides.front().region);
  if (sides.size() == 2) {
    op.getElseRegion().takeBody(*sides.back().region);
  } else {
    Block &block = op.getElseRegion().emplaceBlock();
    llvm::SaveAndRestore inBlock(builder.scope.point, {&block, block.end()});
    builder.create<core::YieldOp>(buildIfChain(sides.drop_front(), types), nullptr);
  }
  return op.getResults();
}

Results RegionBuilder::mergeSides(Sides &sides) {
  size_t resultCount = sides.front().results.size();
  SmallVector<Type> types(resultCount);
  SmallVector<SmallVector<OpenTensor, 2>> tensors(resultCount);
  for (Side &side : sides) {
    if (side.results.size() != resultCount)
      Graph::fail("the branches have different numbers of outputs");
    SmallVector<Type> sideTypes;
    runInSide(side, [&] {
      for (auto [result, merged] : llvm::zip(side.results, tensors)) {
        if (isa<core::TensorType, core::BoxType>(result.getType()))
          merged.push_back(exportOpenTensor(result, side.firstLocalSymbol));
        result = builder.toHeap(result);
        sideTypes.push_back(eraseSymbolsFrom(result.getType(), side.firstLocalSymbol));
      }
    });
    for (auto [type, sideType] : llvm::zip_equal(types, sideTypes))
      type = type ? builder.joinTypes(type, sideType) : sideType;
  }
  for (Side &side : sides)
    runInSide(side, [&] {
      for (auto [result, type] : llvm::zip(side.results, types))
        result = convertToJoinedType(builder, result, type);
      builder.create<core::YieldOp>(ValueRange(side.results), nullptr);
    });
  Results results = buildIfChain(sides, types);
  for (auto [result, merged] : llvm::zip(results, tensors)) {
    core::TensorType type = getBoxedType(result.getType());
    result = type && !type.hasRank() ? mergeOpenTensors(result, sides, merged)
                                     : builder.fromHeap(result);
  }
  return results;
}

Results RegionBuilder::buildBranch(const Dim &condition, llvm::function_ref<Results()> then,
                                   llvm::function_ref<Results()> otherwise) {
  Sides sides;
  for (auto [holds, body] : {std::pair(condition, then), std::pair(1 - condition, otherwise)}) {
    Side &side = sides.emplace_back(openSide(holds));
    runInSide(side, [&] { side.results = body(); });
  }
  return closeSides(sides);
}

Results Builder::branch(const Dim &given, llvm::function_ref<Results()> then,
                        llvm::function_ref<Results()> otherwise) {
  Dim condition = resolve(1 - equal(given, 0));
  if (condition.isConstant())
    return condition == 1 ? then() : otherwise();
  return regions->buildBranch(condition, then, otherwise);
}

std::optional<std::string>
RegionBuilder::findFailure(Operation *op, const Dim &condition,
                           llvm::function_ref<void()> assumeConsequences) {
  // These keep the time of all trials linear in the size of the model.
  constexpr int64_t maxTrialNodeCount = 1024, initialNodeBudget = 8192, budgetPerNode = 8;
  if (isInTrial || !op->getNextNode() || inconclusiveTrials.contains(condition) ||
      trialNodeCount > initialNodeBudget + budgetPerNode * builder.nodes)
    return std::nullopt;
  int64_t firstNode = builder.nodes;
  llvm::SaveAndRestore inTrial(isInTrial, true);
  llvm::SaveAndRestore unobserved(builder.observer, {});
  llvm::SaveAndRestore uncounted(builder.nodes);
  llvm::SaveAndRestore limited(nodeLimit, firstNode + maxTrialNodeCount);
  llvm::SaveAndRestore ownDispatch(dispatch, {});
  llvm::SaveAndRestore<LoopNestState *> ownLoops(loopNest, nullptr);
  Side side = openSide(condition);
  try {
    runInSide(side, [&] {
      if (assumeConsequences)
        assumeConsequences();
      for (Operation *next = op; next->getNextNode();)
        next = builder.lowerFrom(next);
    });
  } catch (const NodeError &) {
    // A limit or an unsupported feature proves nothing about the inputs.
  }
  trialNodeCount += builder.nodes - firstNode;
  if (!side.failure)
    inconclusiveTrials.emplace(condition, true);
  return side.failure;
}

} // namespace nicolo
