// What a product's kernel takes in: views of its left operand, and an epilogue.
#include "core/Access.h"
#include "core/Indexing.h"
#include "core/Quantized.h"
#include "core/Windows.h"
#include "passes/Fusion.h"

#include <set>

using namespace mlir;

namespace nicolo {
namespace {

/// Each reshape on a path may multiply the length of an index.
constexpr int mostViews = 12, mostReshapes = 8;

/// Whether a vector along `column` is still one along the last axis.
bool keepsColumns(ArrayRef<Dim> index, const Dim &column) {
  return column == 0 ||
         (!index.empty() && index.back().coefficient(column) == 1 &&
          llvm::none_of(index.drop_back(), [&](auto &d) { return d.contains(column); }));
}

/// The index of `op`'s result, if it takes each element of the tile to just one place.
std::optional<Dims> follow(Operation *op, const llvm::DenseMap<Value, Dims> &tile,
                           const Dim &column) {
  if (!isAlias(op) && !isa<core::MapOp, core::TransposeOp, core::InsertOp>(op))
    return std::nullopt;
  std::optional<Dims> index;
  for (Value operand : op->getOperands()) {
    if (!tile.contains(operand))
      continue;
    if (operand == destinationOf(op) ||
        (isa<core::MapOp>(op) && shapeOf(operand) != shapeOf(op->getResult(0))))
      return std::nullopt;
    Dims next = resultIndex(op, operand, tile.at(operand));
    if (isTangled(next) || !keepsColumns(next, column) || (index && *index != next))
      return std::nullopt;
    index = next;
  }
  return index;
}

/// Whether it is cheaper to store the result of `first`, and to widen it where it is read.
bool dequantizes(Operation *first, Operation *later) {
  return isInteger(elementOf(first->getResult(0))) &&
         byteWidth(elementOf(first->getResult(0))) == 1 &&
         byteWidth(elementOf(later->getResult(0))) >= 4;
}

/// Whether more views lead up to `value` than an index can be followed through.
bool hasLongHistory(Value value) {
  int views = 0;
  for (Operation *op = value.getDefiningOp(); views <= mostViews; ++views) {
    if (!isView(op) && !(isa_and_nonnull<core::ComputeOp>(op) && inputsOf(op).size() == 1))
      return false;
    op = inputsOf(op)[0].getDefiningOp();
  }
  return true;
}

} // namespace

Value findEpilogueEnd(Operation *product, llvm::DenseSet<Operation *> &claimed) {
  constexpr size_t longest = 64;
  llvm::DenseMap<Value, Dims> tile;
  Dim column =
      (tile[product->getResult(0)] = AccessTracer().newIndex(shapeOf(product->getResult(0))))
          .back();
  auto inOrder = [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); };
  std::set<Operation *, decltype(inOrder)> waiting;
  SmallVector<Operation *> taken{product};
  size_t end = 1;
  while (taken.size() < longest && !isa<core::InsertOp>(taken.back())) {
    if (llvm::any_of(taken.back()->getUsers(),
                     [&](Operation *user) { return user->getBlock() != product->getBlock(); }))
      break;
    waiting.insert(taken.back()->user_begin(), taken.back()->user_end());
    if (waiting.empty())
      break;
    Operation *op = waiting.extract(waiting.begin()).value();
    std::optional<Dims> index = claimed.contains(op) ? std::nullopt : follow(op, tile, column);
    if (!index)
      break;
    tile[op->getResult(0)] = *index;
    taken.push_back(op);
    // Only here is the newest value the only one that the rest of the graph needs.
    if (waiting.empty() && !isAlias(op) && !dequantizes(taken[end - 1], op))
      end = taken.size();
  }
  claimed.insert_range(ArrayRef(taken).take_front(end));
  return taken[end - 1]->getResult(0);
}

core::ProductOp findScores(core::ProductOp second) {
  constexpr size_t mostOps = 64;
  Value weighted = second.getLhs();
  llvm::SetVector<Operation *> between;
  between.insert(weighted.getDefiningOp());
  core::ProductOp first;
  for (size_t next = 0; !first && next < std::min(between.size(), mostOps); ++next) {
    if (Operation *op = between[next]; canInline(op))
      for (Value input : inputsOf(op))
        between.insert(input.getDefiningOp());
    else if (isa<core::ProductOp>(op) &&
             nominal(shapeOf(op->getResult(0))) == nominal(shapeOf(weighted)))
      first = cast<core::ProductOp>(op);
  }
  if (!first || elementOf(first) != ElementType::F32 || elementOf(second) != ElementType::F32 ||
      summedRank(second) != 1 || first->getBlock() != second->getBlock() ||
      weighted.getParentBlock() != second->getBlock())
    return {};

  if (llvm::count_if(between, llvm::IsaPred<core::ReshapeOp>) > mostReshapes)
    return {};

  // A block of rows has one batch position, and must have one in the first product too.
  AccessTracer tracer;
  ArrayRef<Dim> shape = shapeOf(weighted).drop_back();
  Dims index = tracer.newIndex(shape);
  std::optional<Dims> row = sourceRow(weighted, index, first, tracer);
  if (!row)
    return {};
  for (const Dim &position : ArrayRef(*row).take_front(first.getBatchRank()))
    for (const Dim &variable : ArrayRef(index).drop_front(second.getBatchRank()))
      if (variable != 0 && position.contains(variable))
        return {};
  return first;
}

bool expandsForDepthwise(core::ProductOp product, Value end) {
  auto filter = end.hasOneUse() ? dyn_cast<core::DepthwiseOp>(*end.user_begin()) : nullptr;
  if (!filter || elementOf(product) != ElementType::F32 || filter.getInput() != end ||
      filter->getBlock() != product->getBlock() || isa<core::InsertOp>(end.getDefiningOp()) ||
      shapeOf(filter.getFilter()).back() != shapeOf(product.getRhs()).back())
    return false;
  // A long sum would read its weights again for each row of the image, and short rows make low
  // tiles.
  ArrayRef<Dim> shape = shapeOf(product);
  AccessTracer tracer;
  Dims pixel = tracer.newIndex(shapeOf(end).drop_back());
  return shape.drop_front() == shapeOf(end) && shape[0] == 1 && product.getBatchRank() == 1 &&
         nominal(shapeOf(product.getLhs()).take_back(summedRank(product))) <= 256 &&
         shapeOf(end)[2].range().high >= 10 &&
         sourceRow(end, pixel, product, tracer) == join(Dim(0), pixel);
}

Value leftSource(core::ProductOp product) {
  Value lhs = product.getLhs();
  Dims index = AccessTracer().newIndex(shapeOf(lhs));
  auto hasFixedStrides = [&](const Source &source) {
    return llvm::all_of(ArrayRef(index).take_back(summedRank(product)), [&](const Dim &summed) {
      std::optional<Dim> stride = summed == 0 ? 0 : source.offset.coefficient(summed);
      return stride && !stride->contains(AtomKind::Loop);
    });
  };
  bool isFar = hasLongHistory(lhs);
  Source source = isFar ? Source{} : traceViews(lhs, index);
  // Windows are always read in place, from an input whose channels lie side by side.
  bool isWindows = summedRank(product) > 1 && source.value != lhs;
  bool needsNeighbours = isWindows || hasWords(product);
  if (!isFar && hasFixedStrides(source) &&
      (!needsNeighbours || index.back() == 0 || source.offset.coefficient(index.back()) == 1))
    return source.value;
  return isWindows && lhs.getDefiningOp<core::ComputeOp>() ? inputsOf(lhs.getDefiningOp())[0] : lhs;
}

} // namespace nicolo
