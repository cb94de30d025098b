// Builds an f32 copy of each chain of data movement that starts at an implicit narrowing. Dead code
// elimination removes whichever of the two chains has no use.
#include "ops/WideIntermediates.h"

#include "core/Graph.h"
#include "core/Indexing.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {
namespace {

constexpr llvm::StringLiteral implicitAttribute = "implicit";

bool isHalf(ElementType type) { return type == F16 || type == BF16; }

core::MapOp getCastOp(Value value) {
  auto map = value.getDefiningOp<core::MapOp>();
  return map && map.getFn() == Fn::Cast ? map : nullptr;
}

bool movesData(Operation *op) {
  auto map = dyn_cast<core::MapOp>(op);
  return isView(op) || (map && map.getFn() == Fn::Select) ||
         isa<core::PadOp, core::ConcatOp, core::LoadOp, core::ComputeOp, core::ScatterOp>(op);
}

bool isBoxed(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    return isa<core::BoxOp>(user) || (isAlias(user) && isBoxed(user->getResult(0)));
  });
}

class Widener {
public:
  void visit(Operation *op) {
    if (op->getNumResults() != 1 || !isa<core::TensorType>(op->getResult(0).getType()))
      return;
    if (core::MapOp conversion = getCastOp(op->getResult(0)))
      visitCast(conversion);
    else if (isa<core::MatMulOp, core::ConvOp>(op))
      op->setOperand(1, wideValues.lookup_or(op->getOperand(1), op->getOperand(1)));
    else if (movesData(op) && isHalf(elementOf(op->getResult(0))))
      visitMovement(op);
  }

private:
  void visitCast(core::MapOp op) {
    Value input = op.getInputs()[0];
    bool isImplicit = bool(op->removeAttr(implicitAttribute));
    core::MapOp widening = elementOf(input) == F32 ? getCastOp(input) : nullptr;
    if (Value wide = wideValues.lookup(input); wide && elementOf(op) == F32)
      op.replaceAllUsesWith(wide);
    else if (wide)
      op->setOperand(0, wide);
    else if (widening && isHalf(elementOf(op)) && widening.getInputs()[0].getType() == op.getType())
      op.replaceAllUsesWith(widening.getInputs()[0]);
    else if (isImplicit)
      wideValues[op] = input;
  }

  void visitMovement(Operation *op) {
    Value result = op->getResult(0);
    auto sources =
        llvm::filter_to_vector(op->getOperands(), [](Value v) { return isHalf(elementOf(v)); });
    // A cache that is extended or updated, and then returned, would otherwise be copied whole.
    if (isa<core::ConcatOp, core::ScatterOp>(op) && !wideValues.contains(sources.front()) &&
        isBoxed(result))
      return;
    if (op->getNumRegions() == 1)
      sources.push_back(yieldedBy(op)[0]);
    if (llvm::none_of(sources, [&](Value source) { return wideValues.contains(source); }))
      return;

    auto replacements = llvm::map_to_vector(sources, [&](Value v) { return getOrCreateWide(v); });
    IRMapping mapping;
    Operation *copy = OpBuilder(op).clone(*op, mapping);
    const Value *replacement = replacements.begin();
    for (OpOperand &operand : copy->getOpOperands())
      if (isHalf(elementOf(operand.get())))
        operand.set(*replacement++);
    if (copy->getNumRegions() == 1)
      copy->getRegion(0).front().back().setOperand(0, mapping.lookupOrDefault(*replacement));
    copy->getResult(0).setType(typeOf(result).withElement(F32));
    wideValues[result] = copy->getResult(0);
  }

  Value getOrCreateWide(Value value) {
    if (Value wide = wideValues.lookup(value))
      return wide;
    OpBuilder builder(value.getContext());
    builder.setInsertionPointAfterValue(value);
    return core::MapOp::create(builder, value.getLoc(), typeOf(value).withElement(F32), Fn::Cast,
                               value);
  }

  /// For each f16 or bf16 value that was rounded implicitly, the same value before the rounding.
  llvm::DenseMap<Value, Value> wideValues;
};

} // namespace

Tensor narrowImplicitly(const Tensor &x, ElementType type) {
  Tensor narrow = cast(x, type);
  if (!isHalf(type))
    return narrow;
  core::MapOp conversion = getCastOp(narrow.value());
  if (!conversion && Graph::constantFloats(narrow) == Graph::constantFloats(x))
    return narrow;
  if (!conversion) // it was folded, which rounded a constant
    conversion = x.graph().create<core::MapOp>(narrow.value().getType(), Fn::Cast, x.value());
  conversion->setAttr(implicitAttribute, UnitAttr::get(x.graph().context()));
  return x.graph()(conversion);
}

void keepIntermediatesWide(ModuleOp module) {
  Widener widener;
  module.walk([&](Operation *op) { widener.visit(op); });
}

} // namespace nicolo
