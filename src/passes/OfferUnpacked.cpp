// Copies the views that lead to a packed operand into the group that multiplies by it.
#include "core/Access.h"
#include "core/FewRows.h"
#include "core/Indexing.h"
#include "core/Quantized.h"
#include "core/Recurrence.h"
#include "passes/AfterFusion.h"
#include "passes/Fusion.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace nicolo {
namespace {

/// Each query repeats these ops.
constexpr size_t mostOps = 16;

struct Packing {
  core::GroupOp group;
  Value matrix; ///< in the group's body
};

std::optional<Packing> findPacking(core::GroupOp reader, core::ProductOp product) {
  auto pack = reader.getOperand(cast<BlockArgument>(product.getRhs()).getArgNumber())
                  .getDefiningOp<core::GroupOp>();
  if (!pack || !pack->hasOneUse() || !product.getRhs().hasOneUse() || summedRank(product) != 1 ||
      pack->getBlock() != reader->getBlock() || pack->hasAttr(constantAttribute))
    return std::nullopt;
  Block &body = pack.getBody().front();
  auto panels = yieldedBy(pack)[0].getDefiningOp<core::ComputeOp>();
  auto load = panels ? yieldedBy(panels)[0].getDefiningOp<core::LoadOp>() : nullptr;
  if (!load || body.getOperations().size() > mostOps ||
      llvm::any_of(body, [](Operation &op) { return isa<core::ReduceOp>(op) || rowRank(&op); }))
    return std::nullopt;
  Dims shape(shapeOf(product).take_front(product.getBatchRank()));
  shape.append({shapeOf(product.getLhs()).back(), shapeOf(product).back()});
  // An axis of extent 1 has no variable for the lanes.
  if (shapeOf(load.getInput()) != ArrayRef(shape) || shape.end()[-2] == 1 || shape.back() == 1)
    return std::nullopt;
  return Packing{pack, load.getInput()};
}

void offer(core::GroupOp reader, Packing packing) {
  Block &source = packing.group.getBody().front(), &body = reader.getBody().front();
  IRMapping mapping;
  reader.getInputsMutable().append(packing.group.getInputs());
  for (BlockArgument argument : source.getArguments())
    mapping.map(argument, body.addArgument(argument.getType(), argument.getLoc()));
  OpBuilder builder(body.getTerminator());
  for (Operation &op : llvm::drop_end(source.without_terminator()))
    builder.clone(op, mapping);
  cast<core::YieldOp>(body.getTerminator())
      .getValuesMutable()
      .append(mapping.lookup(packing.matrix));
  // Only there are the symbols of the number of rows sure to be known.
  packing.group->moveBefore(reader);
  packing.group->setAttr(packsAttribute, builder.getUnitAttr());
}

} // namespace

void offerUnpacked(ModuleOp module) {
  SmallVector<core::GroupOp> groups;
  module.walk([&](core::GroupOp group) { groups.push_back(group); });
  for (core::GroupOp group : groups) {
    auto products = llvm::to_vector(group.getBody().getOps<core::ProductOp>());
    Block &body = group.getBody().front();
    auto isPlain = [](core::ProductOp op) {
      return elementOf(op) == ElementType::F32 && !BlockLayout::of(op);
    };
    if (products.empty() || hasFewRows(products.back()) == 0 || !llvm::all_of(products, isPlain) ||
        !body.getOps<core::DepthwiseOp>().empty() || body.getTerminator()->hasAttr(byRowsAttribute))
      continue;
    auto packings = llvm::map_to_vector(products, [&](auto op) { return findPacking(group, op); });
    if (llvm::all_of(packings, [](const auto &packing) { return packing.has_value(); }))
      for (const std::optional<Packing> &packing : packings)
        offer(group, packing.value());
  }
}

} // namespace nicolo
