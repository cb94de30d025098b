// Moves the ops that compute each stored value into a group.
#include "core/Access.h"
#include "core/Indexing.h"
#include "passes/Fusion.h"
#include "passes/Rewrite.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace nicolo {
namespace {

/// Ops whose values are in memory without a kernel.
bool isSource(Operation *op) {
  return isa<core::ConstantOp, core::DimsOp, core::EmptyOp, core::UnboxOp>(op);
}

class Outliner {
public:
  explicit Outliner(const llvm::DenseSet<Value> &stored) : stored(stored) {}

  core::GroupOp outline(Operation *root) {
    Value result = copy(root, copies, [&](Value input) { return inside(input); });
    OpBuilder outer(root->getContext());
    body->push_back(core::YieldOp::create(outer, root->getLoc(), result, nullptr));
    outer.setInsertionPoint(root);
    auto group =
        core::GroupOp::create(outer, outer.getFusedLoc(locations), result.getType(), inputs);
    group.getBody().push_back(body.release());
    return group;
  }

private:
  Value argument(Value value) {
    auto [entry, isNew] = arguments.try_emplace(value);
    if (isNew) {
      inputs.push_back(value);
      entry->second = body->addArgument(value.getType(), value.getLoc());
    }
    return entry->second;
  }

  Value inside(Value value) {
    Operation *op = value.getDefiningOp();
    if (Value done = copies.lookup(value))
      return done;
    if (!isImmediate(op) && stored.contains(stripAliases(value)))
      return argument(value);
    return copy(op, copies, [&](Value input) { return inside(input); });
  }

  /// The views between a product and the memory that it reads, whether others store them or not.
  Value viewsFrom(Value source, Value value) {
    if (value == source)
      return isImmediate(value.getDefiningOp()) ? argument(value) : inside(value);
    llvm::DenseMap<Value, Value> separate;
    return copy(value.getDefiningOp(), separate,
                [&](Value input) { return viewsFrom(source, input); });
  }

  Value copy(Operation *op, llvm::DenseMap<Value, Value> &done,
             llvm::function_ref<Value(Value)> get) {
    IRMapping mapping;
    auto product = dyn_cast<core::ProductOp>(op);
    if (!product)
      for (Value input : inputsOf(op))
        mapping.map(input, get(input));
    Operation *clone = op->clone(mapping);
    if (product)
      clone->setOperands(
          {viewsFrom(leftSource(product), product.getLhs()), argument(product.getRhs())});
    body->push_back(clone);
    if (!isImmediate(op))
      locations.push_back(op->getLoc());
    return done[op->getResult(0)] = clone->getResult(0);
  }

  const llvm::DenseSet<Value> &stored;
  std::unique_ptr<Block> body = std::make_unique<Block>();
  llvm::DenseMap<Value, Value> copies, arguments;
  SmallVector<Value> inputs;
  SmallVector<Location> locations;
};

} // namespace

bool isImmediate(Operation *op) {
  return isa<core::ConstantOp, core::DimsOp>(op) && typeOf(op->getResult(0)).getStaticSize() == 1 &&
         byteWidth(elementOf(op->getResult(0))) <= 8;
}

Value addConstantInput(core::GroupOp group, ArrayRef<float> values) {
  OpBuilder builder(group);
  auto type = core::TensorType::get(builder.getContext(), ElementType::F32, Dim(values.size()));
  Value constant =
      core::ConstantOp::create(builder, group.getLoc(), core::WeightAttr::of<float>(type, values));
  group.getInputsMutable().append(constant);
  return group.getBody().addArgument(type, group.getLoc());
}

void outlineGroups(ModuleOp module, const llvm::DenseSet<Value> &stored) {
  SmallVector<std::pair<Operation *, core::GroupOp>> groups;
  for (Operation *op : tensorOps(module))
    if (stored.contains(op->getResult(0)) && !isSource(op))
      groups.emplace_back(op, Outliner(stored).outline(op));
  for (auto [root, group] : groups)
    root->replaceAllUsesWith(group);
  for (Operation *op : tensorOpsBackwards(module))
    if (op->use_empty() && !isa<core::UnboxOp>(op))
      op->erase();
}

} // namespace nicolo
