// Registration and verification of the core ops.
#include "core/Ops.h"

#include "llvm/ADT/SetVector.h"

#include "core/Enums.cpp.inc"

#define GET_OP_CLASSES
#include "core/Ops.cpp.inc"

using namespace mlir;

namespace nicolo {

void core::CoreDialect::initialize() {
  registerTypesAndAttributes();
  addOperations<
#define GET_OP_LIST
#include "core/Ops.cpp.inc"
      >();
}

LogicalResult core::MapOp::verify() {
  for (Value input : getInputs())
    if (int64_t rank = typeOf(input).getRank(); rank != 0 && rank != getType().getRank())
      return emitOpError("needs operands of the result's rank or of rank 0");
  return success();
}

LogicalResult core::TransposeOp::verify() {
  auto axes = llvm::to_vector(llvm::seq(typeOf(getInput()).getRank()));
  if (!std::ranges::is_permutation(getOrder(), axes))
    return emitOpError("needs a permutation of the input's axes");
  return success();
}

bool isBodyLocal(Value value) {
  return isa_and_nonnull<core::ComputeOp, core::ScatterOp>(value.getParentBlock()->getParentOp());
}

SmallVector<Value> inputsOf(Operation *op) {
  llvm::SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  // getUsedValuesDefinedAbove would crash in a branch or loop that has no op round it yet.
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (Operation *home = operand.getParentBlock()->getParentOp(); !home || !op->isAncestor(home))
        inputs.insert(operand);
  });
  return {inputs.begin(), inputs.end()};
}

ArrayRef<Dim> symbolsDefinedBy(Operation *op) {
  if (auto unbox = dyn_cast<core::UnboxOp>(op))
    return unbox.getDefines();
  if (auto symbols = dyn_cast<core::SymbolsOp>(op))
    return symbols.getSymbols();
  return {};
}

void walkDims(Operation *root, llvm::function_ref<void(const Dim &)> visit) {
  root->walk([&](Operation *op) {
    for (TypeRange types : {TypeRange(op->getOperands()), TypeRange(op->getResults())})
      for (Type type : types)
        if (auto tensor = dyn_cast<core::TensorType>(type))
          llvm::for_each(tensor.getShape(), visit);
    for (NamedAttribute attribute : op->getAttrDictionary())
      if (auto dims = dyn_cast<core::DimsAttr>(attribute.getValue()))
        llvm::for_each(dims.getValue(), visit);
  });
}

} // namespace nicolo
