// Lowers nodes in graph order, each by the kernel that the registry picks.
#include "ops/Builder.h"

#include "onnx/FunctionBody.h"
#include "onnx/OperatorTable.h"
#include "ops/CustomKernels.h"
#include "ops/CustomNodes.h"
#include "ops/Regions.h"
#include "ops/WideIntermediates.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace nicolo {

constexpr int maxNesting = 200;

Builder::Builder(Block *block, const Registry &registry)
    : Graph(block, UnknownLoc::get(block->getParentOp()->getContext())),
      regions(std::make_unique<RegionBuilder>(*this)), registry(registry) {}

Builder::~Builder() = default;

Value Builder::lookUp(Value operand) const {
  for (const Frame *scope = frame; scope; scope = scope->parent)
    if (Value value = scope->values.lookup(operand))
      return value;
  return {};
}

Value Builder::lowered(Value operand) {
  if (Value value = lookUp(operand))
    return isa<core::TensorType>(value.getType()) ? resolve(value) : value;
  auto weight = operand.getDefiningOp<core::ConstantOp>();
  require(bool(weight), "an input could not be computed");
  return constant(weight.getValue()).value();
}

Tensor Builder::operator[](Value operand) {
  if (!operand)
    return {};
  Value value = lowered(operand);
  require(isa<core::TensorType>(value.getType()), "an input is not a tensor");
  return {*this, value};
}

Tensors Builder::operator[](OperandRange operands) {
  return llvm::map_to_vector<4>(operands, [&](Value operand) { return (*this)[operand]; });
}

void Builder::bind(Value onnx, Value value) {
  frame->values[onnx] = value;
  if (observer)
    observer(onnx, value.getType());
}

Results Builder::inlineGraph(Region &graph, ValueRange arguments) {
  Block &block = graph.front();
  require(block.getNumArguments() == arguments.size(), "a subgraph has ", block.getNumArguments(),
          " inputs, but is given ", arguments.size());
  if (nesting >= maxNesting)
    fail("subgraphs and functions are nested too deeply");
  Frame own{{}, frame};
  llvm::SaveAndRestore inFrame(frame, &own);
  llvm::SaveAndRestore deeper(nesting, nesting + 1);
  for (auto [parameter, argument] : llvm::zip(block.getArguments(), arguments))
    bind(parameter, argument);
  Operation *op = &block.front();
  while (op != block.getTerminator())
    op = lowerFrom(op);
  return ValueRange(llvm::map_to_vector(op->getOperands(), [&](Value v) { return lowered(v); }));
}

Operation *Builder::lowerFrom(Operation *op) {
  if (isa<core::ConstantOp>(op))
    return op->getNextNode();
  llvm::SaveAndRestore atNode(location, op->getLoc());
  try {
    if (++nodes > regions->nodeLimit)
      fail("the model expands to more than ", regions->nodeLimit, " nodes");
    return regions->lowerWithDispatch(op);
  } catch (const Error &) {
    if (!observer)
      throw describeCurrentError(location);
  }
  return op->getNextNode();
}

Results Builder::runKernel(Operation *op, ValueRange operands) {
  TypeRange types = operands.getTypes();
  if (registry.supports(op))
    onnx::checkOperandTypes(op, types);
  const Kernel *kernel = registry.find(op, types);
  if (!kernel)
    throw Error(onnx::operatorName(op) + " is not supported for these types; with --kernels, " +
                "this entry would supply it: " + suggestEntry(op, types));
  registry.noteUse(op, *kernel);
  if (kernel->lower)
    return kernel->lower(*this, op);

  std::unique_ptr<Region> body = onnx::expandFunctionBody(op, types);
  auto unobserved = llvm::SaveAndRestore(observer, {});
  Results given = inlineGraph(*body, operands), results;
  const Value *next = given.begin();
  for (Value result : op->getResults())
    results.push_back(isWanted(result) && next != given.end() ? *next++ : Value());
  return results;
}

void Builder::lowerNode(Operation *op) {
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value v) { return lowered(v); });
  auto runBuiltIn = [&] { return runKernel(op, operands); };
  if (std::optional<Results> custom = lowerCustom(*this, registry, op, operands, runBuiltIn)) {
    for (auto [declared, result] : llvm::zip(op->getResults(), *custom))
      if (result)
        bind(declared, result);
    return;
  }
  Results results = runBuiltIn();
  results.resize(op->getNumResults());
  SmallVector<Type> deduced = onnx::deduceResultTypes(
      op->getName(), onnx::byPosition(op, ValueRange(operands)), op->getNumResults());
  for (auto [declared, result, type] : llvm::zip(op->getResults(), results, deduced)) {
    if (!isWanted(declared))
      continue;
    require(bool(result), onnx::operatorName(op), " has no output ", declared.getResultNumber(),
            " here");
    // The type variable of a subgraph's outputs stands for any type, and not for one.
    bind(declared, finish(result, op->getNumRegions() > 0 ? Type() : type));
  }
}

Value Builder::finish(Value result, Type deduced) {
  if (!isa<core::TensorType>(result.getType()))
    return result;
  Tensor tensor{*this, result};
  if (auto wanted = dyn_cast_or_null<core::TensorType>(deduced);
      wanted && arithmeticType(wanted.getElement()) == tensor.type())
    tensor = narrowImplicitly(tensor, wanted.getElement());
  Dims shape(tensor.shape());
  for (Dim &dim : shape)
    if (dim.complexity() > mostAtoms)
      dim = extent(dim);
  if (ArrayRef(shape) == tensor.shape())
    return tensor.value();
  return create<core::AssumeOp>(tensorType(tensor.type(), shape), tensor.value());
}

Tensors Builder::apply(StringRef name, ArrayRef<Tensor> inputs, ArrayRef<NamedAttribute> attributes,
                       unsigned variadicResults) {
  Block block;
  Frame own{{}, frame};
  llvm::SaveAndRestore inFrame(frame, &own);
  SmallVector<Value> arguments, operands;
  for (const Tensor &input : inputs) {
    arguments.push_back(input ? block.addArgument(input.value().getType(), location) : Value());
    if (input)
      own.values[arguments.back()] = operands.emplace_back(input.value());
  }
  OpBuilder builder(context());
  builder.setInsertionPointToEnd(&block);
  OperationState state(location, name);
  onnx::buildOperator(builder, state, arguments, attributes, variadicResults);
  return llvm::map_to_vector<4>(runKernel(builder.create(state), operands), [&](Value result) {
    return result ? Tensor(*this, result) : Tensor();
  });
}

} // namespace nicolo
