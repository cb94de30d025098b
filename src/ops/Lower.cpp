// The entry points of lowering.
#include "ops/Lower.h"

#include "core/MultilineError.h"
#include "onnx/Import.h"
#include "ops/Builder.h"
#include "ops/CustomKernels.h"
#include "ops/WideIntermediates.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace nicolo {
namespace {

void removeDeadNodes(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (op.use_empty() && &op != &block.back())
      op.erase();
    else
      for (Region &region : op.getRegions())
        for (Block &inner : region) // an optional subgraph may be left out
          removeDeadNodes(inner);
  }
}

void refuseUnsupported(func::FuncOp function, const Registry &registry) {
  llvm::MapVector<std::string, SmallVector<std::string>, llvm::StringMap<unsigned>> nodes;
  std::vector<std::string> entries;
  function.walk([&](Operation *op) {
    if (!isa<onnx::OnnxDialect>(op->getDialect()) || isa<onnx::YieldOp>(op) ||
        registry.supports(op) || (registry.custom && registry.custom->find(op)))
      return;
    if (!nodes.contains(onnx::operatorName(op)))
      entries.push_back("  " + suggestEntry(op));
    nodes[onnx::operatorName(op)].push_back("'" + nodeName(op->getLoc()) + "'");
  });
  if (nodes.empty())
    return;
  std::vector<std::string> lines{"the model uses operators that are not supported:"};
  for (const auto &[name, users] : nodes)
    lines.push_back("  " + name + (users.size() == 1 ? ": node " : ": nodes ") +
                    llvm::join(users, ", "));
  lines.emplace_back("in a manifest for --kernels, these entries would supply them:");
  llvm::append_range(lines, entries);
  throw MultilineError(std::move(lines));
}

/// Builds the lowered function beside `source`, outside the module.
OwningOpRef<func::FuncOp> lower(func::FuncOp source, const Registry &registry,
                                std::function<void(Value, Type)> observer) {
  OwningOpRef<func::FuncOp> function = source.cloneWithoutRegions();
  Block &entry = function->getBody().emplaceBlock();
  Builder builder(&entry, registry);
  builder.observer = std::move(observer);
  SmallVector<Value> inputs;
  for (auto [number, type] : llvm::enumerate(source.getArgumentTypes())) {
    auto tensor = dyn_cast<core::TensorType>(type);
    if (tensor && !tensor.hasRank() && !builder.observer) {
      std::string name =
          onnx::readSignature(source->getParentOfType<ModuleOp>()).inputs[number].name;
      throw Error("input '" + name + "' has no declared rank; give it one, as in --shape " + name +
                  "=?x?");
    }
    inputs.push_back(builder.fromHeap(entry.addArgument(
        tensor ? core::BoxType::get(type.getContext(), type) : type, source.getLoc())));
  }
  auto outputs = llvm::map_to_vector(builder.inlineGraph(source.getBody(), inputs),
                                     [&](Value output) { return builder.toHeap(output); });
  builder.create<func::ReturnOp>(outputs);
  function->setType(FunctionType::get(source.getContext(), entry.getArgumentTypes(),
                                      ValueRange(outputs).getTypes()));
  return function;
}

func::FuncOp mainOf(ModuleOp module) {
  auto function = module.lookupSymbol<func::FuncOp>("main");
  if (!function || function.isExternal())
    throw Error("the module has no function @main");
  return function;
}

} // namespace

void lowerOperators(ModuleOp module, const Registry &registry) {
  func::FuncOp source = mainOf(module);
  removeDeadNodes(source.front());
  refuseUnsupported(source, registry);
  module.push_back(lower(source, registry, {}).release());
  source.erase();
  keepIntermediatesWide(module);
}

void inferShapes(ModuleOp module, const Registry &registry) {
  func::FuncOp source = mainOf(module);
  // A value that is lowered more than once keeps its last type, unless its rank differed.
  llvm::MapVector<Value, Type> types;
  auto observe = [&](Value value, Type type) {
    if (auto box = dyn_cast<core::BoxType>(type))
      type = box.getContent();
    auto now = dyn_cast<core::TensorType>(type),
         before = dyn_cast_or_null<core::TensorType>(types.lookup(value));
    bool differs = now && before && (!before.hasRank() || now.getRank() != before.getRank());
    types[value] =
        differs ? core::TensorType::getUnranked(type.getContext(), now.getElement()) : type;
  };
  try {
    lower(source, registry, observe);
  } catch (const Error &error) {
    source.emitRemark("some shapes are not inferred: ") << error.what();
  }
  for (auto [value, type] : types)
    value.setType(type);
  source.setType(FunctionType::get(module.getContext(), source.front().getArgumentTypes(),
                                   source.front().getTerminator()->getOperandTypes()));
}

} // namespace nicolo
