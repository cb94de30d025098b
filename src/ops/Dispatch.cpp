// Lowers a node once for each rank of an open operand, or for each length of a list of sizes.
#include "ops/Regions.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace nicolo {
namespace {

/// The nodes after a dispatch are carried into its sides while that makes at most so many copies.
constexpr int64_t maxCopyCount = 16;
/// A model that needs more sides, for one node or in total, is refused.
constexpr int64_t maxOpSideCount = 1024, maxTotalSideCount = 32768;
/// A list of sizes or axes whose length is dynamic is tried at each length up to this.
constexpr int64_t maxListLength = 8;
/// A variadic operator with more open operands is lowered without a dispatch, if it can be.
constexpr size_t maxVariadicOpenCount = 2;

/// Sizes and axes that follow from a rank are constants only within a side.
bool isShapeLike(Value value) {
  return value && isa_and_nonnull<core::ConstantOp, core::DimsOp>(value.getDefiningOp()) &&
         !isFloat(elementOf(value));
}

bool haveSameRank(Value a, Value b) {
  if (!a || !b)
    return false;
  if (isa<core::TensorType>(a.getType()) && isa<core::TensorType>(b.getType()))
    return typeOf(a).getRank() == typeOf(b).getRank();
  return a.getType() == b.getType();
}

/// The results of a range of nodes that a later node uses.
class LiveValues {
public:
  explicit LiveValues(Operation *first) : end(first) {}

  /// Extends the range up to `next`, and returns the live values.
  auto advanceTo(Operation *next) {
    for (; end != next; end = end->getNextNode())
      if (!isa<core::ConstantOp>(end))
        for (Value result : end->getResults())
          lastUsers.emplace_back(result, findLastUser(result));
    llvm::erase_if(lastUsers, [&](auto &entry) { return entry.second->isBeforeInBlock(next); });
    return llvm::make_first_range(lastUsers);
  }

private:
  static Operation *findLastUser(Value value) {
    Operation *last = value.getDefiningOp();
    for (Operation *user : value.getUsers())
      if (Operation *outer = last->getBlock()->findAncestorOpInBlock(*user);
          last->isBeforeInBlock(outer))
        last = outer;
    return last;
  }

  Operation *end;
  SmallVector<std::pair<Value, Operation *>> lastUsers;
};

} // namespace

SmallVector<Value> RegionBuilder::findOpenOperands(Operation *op) {
  // These take tensors of any rank, and their subgraphs dispatch for themselves.
  if (isa<onnx::IdentityOp, onnx::OptionalOp, onnx::IfOp, onnx::LoopOp>(op))
    return {};
  // Of SequenceInsert's operands, only the position needs a rank.
  auto operands = op->getOperands().drop_front(isa<onnx::SequenceInsertOp>(op) ? 2 : 0);
  return llvm::filter_to_vector(operands, [&](Value operand) {
    Value value = builder.lookUp(operand);
    return value && getBoxedType(value.getType());
  });
}

/// All operands of Concat have one rank, so a single operand decides the others.
void RegionBuilder::unifyOperandRanks(Operation *op) {
  auto isTensor = [&](Value operand) {
    return isa<core::TensorType>(builder.lowered(operand).getType());
  };
  auto ranked = llvm::find_if(op->getOperands(), isTensor);
  if (ranked == op->operand_end())
    return;
  Tensor reference = builder[*ranked];
  for (Value operand : findOpenOperands(op)) {
    Value box = builder.lookUp(operand);
    if (!getBoxedType(box.getType())) // a repeated operand
      continue;
    OpenTensor open = getOpenTensor(box);
    const RankAlternative *found = llvm::find_if(open.alternatives, [&](const auto &each) {
      return each.type.getRank() == reference.rank();
    });
    builder.require(found == open.alternatives.end() ? 0 : found->condition, "cannot concatenate ",
                    reference, " and a tensor of another rank");
    builder.frame->values[operand] = unboxAs(box, found->type).value();
  }
}

/// Leading axes of extent 1 do not change a broadcast, so all operands can take the largest rank.
/// The result then drops the axes that no operand has.
void RegionBuilder::lowerBroadcastAtMaxRank(Operation *op) {
  SmallVector<Value> boxes;
  int64_t minRank = 0, maxRank = 0;
  for (Value operand : op->getOperands()) {
    Value value = builder.lowered(operand);
    OpenTensor open = getOpenTensor(value);
    requireCovered(open);
    auto ranks = llvm::map_to_vector(open.alternatives,
                                     [](const auto &each) { return each.type.getRank(); });
    minRank = std::max(minRank, *llvm::min_element(ranks));
    maxRank = std::max(maxRank, *llvm::max_element(ranks));
    boxes.push_back(value);
  }
  Builder::Frame aligned{{}, builder.frame};
  {
    llvm::SaveAndRestore inFrame(builder.frame, &aligned);
    llvm::SaveAndRestore unobserved(builder.observer, {});
    Value reference = builder.box(builder.full(Dims(maxRank, 1), 0, ElementType::I64));
    for (auto [operand, box] : llvm::zip(op->getOperands(), boxes)) {
      if (!getBoxedType(box.getType())) {
        box = builder.box(builder.full(Dims(typeOf(box).getRank(), 1), 0, ElementType::I64));
        continue;
      }
      Type joined;
      for (const RankAlternative &each : getOpenTensor(box).alternatives) {
        Dims shape(maxRank - each.type.getRank(), 1);
        llvm::append_range(shape, each.type.getShape());
        Type type = builder.boxType(each.type.getElement(), shape);
        joined = joined ? builder.joinTypes(joined, type) : type;
      }
      aligned.values[operand] =
          builder.fromHeap(builder.call("with_rank_of", ValueRange{box, reference}, joined)[0]);
    }
    builder.lowerNode(op);
  }
  Tensor result = builder(aligned.values.lookup(op->getResult(0)));
  boxes.insert(boxes.begin(), builder.box(result));
  auto types = llvm::map_to_vector(llvm::seq_inclusive(minRank, maxRank), [&](int64_t rank) {
    return builder.tensorType(result.type(), result.shape().take_back(rank));
  });
  Value box = builder.call("with_rank_of", boxes, getUnrankedBoxType(builder, result.type()))[0];
  builder.bind(op->getResult(0), defineByRank(box, types));
}

RegionBuilder::Sides RegionBuilder::openRankSides(Value operand) {
  Value box = builder.lookUp(operand);
  OpenTensor open = getOpenTensor(box);
  requireCovered(open);
  Sides sides;
  for (const auto &[condition, type] : open.alternatives) {
    Side &side = sides.emplace_back(openSide(condition));
    runInSide(side, [&] { side.frame.values[operand] = unboxAs(box, type).value(); });
  }
  return sides;
}

RegionBuilder::Sides RegionBuilder::openExtentSides(Operation *op,
                                                    const DynamicExtentError &error) {
  const Dim &extent = error.extent;
  Tensors lists;
  SmallVector<Value> operands;
  int64_t maxLength = maxListLength;
  for (Value operand : op->getOperands()) {
    if (!isa<core::TensorType>(builder.lowered(operand).getType()))
      continue;
    Tensor tensor = builder[operand];
    maxLength = std::max(maxLength, tensor.rank() * (isa<onnx::PadOp>(op) ? 2 : 1));
    if (llvm::is_contained(tensor.shape(), extent)) {
      operands.push_back(operand);
      lists.push_back(tensor);
    }
  }
  int64_t minLength = std::max<int64_t>(extent.range().low, 0);
  if (lists.empty() || minLength > maxLength)
    Graph::fail(error.what(), "; fix the model's input dimensions with --dim or --shape");
  builder.require(lessEqual(extent, maxLength), "a list of sizes or axes has ", extent,
                  " elements; expected at most ", maxLength, " where the length is dynamic");
  SmallVector<Dims> shapes =
      llvm::map_to_vector(lists, [](const Tensor &list) { return Dims(list.shape()); });
  Sides sides;
  for (int64_t length = minLength; length <= maxLength; ++length) {
    Dim condition = builder.resolve(equal(extent, length));
    if (condition == 0)
      continue;
    Side &side = sides.emplace_back(openSide(condition));
    runInSide(side, [&] {
      for (auto [operand, list, original] : llvm::zip(operands, lists, shapes)) {
        Dims shape = original;
        std::ranges::replace(shape, extent, Dim(length));
        side.frame.values[operand] =
            builder.emit<core::AssumeOp>(list.type(), shape, list.value()).value();
      }
    });
  }
  builder.require(!sides.empty(), error.what());
  return sides;
}

/// Carries `op` and the nodes after it into the sides, which keeps them fused, until one side
/// remains, the live values have the same ranks in all, or the next node needs another dispatch.
Operation *RegionBuilder::lowerInSides(Operation *op, Sides sides) {
  llvm::SaveAndRestore copyCount(dispatch.copyCount, dispatch.copyCount * std::ssize(sides));
  bool isSameOp = dispatch.op == op;
  llvm::SaveAndRestore atOp(dispatch.op, op);
  int64_t outerSideCount = isSameOp ? 0 : std::exchange(dispatch.opSideCount, 0);
  llvm::scope_exit restoreCount([&] {
    if (!isSameOp)
      dispatch.opSideCount = outerSideCount;
  });
  if ((dispatch.opSideCount += std::ssize(sides)) > maxOpSideCount ||
      (dispatch.totalSideCount += std::ssize(sides)) > maxTotalSideCount)
    Graph::fail("too many combinations of ranks are possible at run time; give each Squeeze its "
                "axes, or fix the model's input dimensions with --dim or --shape");

  LiveValues liveValues(op);
  SmallVector<Side *> remaining(llvm::make_pointer_range(sides));
  for (Side &side : sides)
    side.next = op;
  auto getLiveSides = [&] {
    llvm::erase_if(remaining, [](const Side *side) { return side->failure.has_value(); });
    return llvm::make_pointee_range(remaining);
  };
  auto needsDispatch = [&](Side &side) {
    bool isOpen = false;
    runInSide(side, [&] {
      isOpen = llvm::any_of(findOpenOperands(side.next), [&](Value operand) {
        return getOpenTensor(builder.lookUp(operand)).alternatives.size() > 1;
      });
    });
    return isOpen;
  };
  auto canMerge = [&](Operation *next) {
    if (!next->getNextNode() || dispatch.copyCount > maxCopyCount)
      return true;
    bool ranksAgree = true;
    for (Value source : liveValues.advanceTo(next))
      for (const Side &side : getLiveSides()) {
        Value value = side.frame.values.lookup(source);
        if (isShapeLike(value))
          return false;
        ranksAgree &= haveSameRank(value, remaining.front()->frame.values.lookup(source));
      }
    return ranksAgree || llvm::any_of(getLiveSides(), needsDispatch);
  };
  while (llvm::range_size(getLiveSides()) > 1) {
    auto [behind, ahead] = std::ranges::minmax(
        remaining, [](const Side *a, const Side *b) { return a->next->isBeforeInBlock(b->next); });
    Side &side = *behind;
    if (side.next == ahead->next && side.next != op && canMerge(side.next))
      break;
    runInSide(side, [&] { side.next = builder.lowerFrom(side.next); });
  }

  SmallVector<Value> sources;
  if (remaining.size() > 1) {
    llvm::append_range(sources, liveValues.advanceTo(remaining.front()->next));
    for (Side &side : getLiveSides())
      runInSide(side, [&] {
        for (Value source : sources)
          side.results.push_back(builder.lowered(source));
      });
  }
  for (auto [source, result] : llvm::zip(sources, closeSides(sides)))
    builder.bind(source, result);
  return sides.front().next;
}

Operation *RegionBuilder::lowerWithDispatch(Operation *op) {
  for (Value operand : findOpenOperands(op))
    builder.frame->values[operand] = unboxIfDecided(builder.lookUp(operand));
  if (isa<onnx::ConcatOp>(op) && !findOpenOperands(op).empty())
    unifyOperandRanks(op);
  SmallVector<Value> open = findOpenOperands(op);
  bool hasManyOpen = open.size() > maxVariadicOpenCount;
  if (hasManyOpen && isa<onnx::SumOp, onnx::MeanOp, onnx::MinOp, onnx::MaxOp>(op)) {
    lowerBroadcastAtMaxRank(op);
    return op->getNextNode();
  }
  if (!open.empty() && !(hasManyOpen && isa<onnx::SequenceConstructOp>(op)))
    return lowerInSides(op, openRankSides(open.front()));
  try {
    builder.lowerNode(op);
    return op->getNextNode();
  } catch (const DynamicExtentError &error) {
    return lowerInSides(op, openExtentSides(op, error));
  }
}

} // namespace nicolo
