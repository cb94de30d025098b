// Lowers a node to a call of the user's C function, or to the user's ONNX function.
#include "ops/CustomNodes.h"

#include "onnx/FunctionFile.h"
#include "onnx/OperatorTable.h"
#include "ops/CustomKernels.h"
#include "schema/Forms.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/YAMLParser.h"

using namespace mlir;

namespace nicolo {
namespace {

using schema::AttributeKind;

std::optional<AttributeKind> kindOf(Attribute value) {
  using Kind = std::optional<AttributeKind>;
  return llvm::TypeSwitch<Attribute, Kind>(value)
      .Case([](IntegerAttr) { return AttributeKind::Int; })
      .Case([](FloatAttr) { return AttributeKind::Float; })
      .Case([](StringAttr) { return AttributeKind::String; })
      .Case([](DenseI64ArrayAttr) { return AttributeKind::Ints; })
      .Case([](DenseF32ArrayAttr) { return AttributeKind::Floats; })
      .Case([](core::WeightAttr) { return AttributeKind::Tensor; })
      .Case([](ArrayAttr list) {
        return llvm::all_of(list, llvm::IsaPred<StringAttr>) ? Kind(AttributeKind::Strings)
                                                             : Kind();
      })
      .Default(Kind());
}

/// The node's inputs by position, with null for one that is left out.
SmallVector<Value> nodeInputs(Operation *op) {
  auto unknown = dyn_cast<onnx::UnknownOp>(op);
  if (!unknown)
    return onnx::byPosition(op, op->getOperands());
  SmallVector<Value> inputs(op->getOperands());
  for (int64_t position : unknown.getAbsentInputs())
    inputs.insert(inputs.begin() + position, Value());
  return inputs;
}

/// The node that `op` stands for, checked against `form`, with its defaults written out.
onnx::Node nodeOf(Operation *op, const schema::Operator &form) {
  onnx::Node node{op->getLoc(), &form, nodeInputs(op),
                  llvm::map_to_vector(op->getResults(), isWanted)};
  if (op->getNumRegions() > 0)
    throw Error("a custom kernel cannot take a subgraph");
  auto unknown = dyn_cast<onnx::UnknownOp>(op);
  NamedAttrList given(unknown ? unknown.getNodeAttributes() : op->getAttrDictionary());
  mlir::Builder builder(op);
  for (const schema::Attribute &attribute : form.attributes) {
    Attribute value = given.erase(attribute.identifier);
    if (value && kindOf(value) != attribute.kind)
      throw Error(form.name + "'s attribute '" + attribute.name + "' must be " +
                  nameOf(attribute.kind) + " for a custom kernel");
    if (value || (value = onnx::defaultValue(builder, attribute)))
      node.attributes.set(attribute.name, value);
  }
  for (NamedAttribute extra : given)
    if (unknown && !extra.getName().strref().starts_with("__"))
      throw Error("the signature of " + form.name + " has no attribute '" +
                  extra.getName().strref() + "'");
  onnx::checkNode(node);
  return node;
}

ElementType elementOrUndefined(Type type) {
  auto tensor = dyn_cast<core::TensorType>(type);
  return tensor ? tensor.getElement() : ElementType::Undefined;
}

/// Asks the built-in kernel for its results. Nothing uses them, so only its checks remain.
Results traceBuiltIn(const Registry &registry, llvm::function_ref<Results()> runBuiltIn) {
  size_t count = registry.selections ? registry.selections->size() : 0;
  Results results = runBuiltIn();
  if (registry.selections)
    registry.selections->resize(count);
  return results;
}

/// The type of each output as a heap value. One that is left out has an undefined element.
SmallVector<core::TensorType> outputTypes(Builder &b, const CustomKernel &kernel,
                                          const onnx::Node &node, ArrayRef<Type> deduced,
                                          llvm::function_ref<Results()> builtIn) {
  Results traced;
  SmallVector<core::TensorType> types;
  for (auto [position, type] : llvm::enumerate(deduced)) {
    if (!node.outputs[position]) {
      types.push_back(b.tensorType(ElementType::Undefined, {}));
      continue;
    }
    ElementType element = elementOrUndefined(type);
    std::optional<Dims> shape;
    if (builtIn && (kernel.shapes.empty() || element == ElementType::Undefined)) {
      if (traced.empty())
        traced = builtIn();
      Value result = position < traced.size() ? traced[position] : Value();
      if (result && isa<core::TensorType>(result.getType())) {
        element = element == ElementType::Undefined ? b(result).type() : element;
        shape = Dims(b(result).shape());
      }
    }
    requireSupported(element != ElementType::Undefined, "a C function cannot make output ",
                     position, " of ", kernel.op.name, ", which is not a tensor of a known type");
    if (!kernel.shapes.empty())
      shape = evaluateShape(b, kernel, node,
                            kernel.shapes[std::min(position, kernel.shapes.size() - 1)]);
    types.push_back(shape ? b.tensorType(element, *shape)
                          : core::TensorType::getUnranked(b.context(), element));
  }
  types.resize(std::max(types.size(), kernel.op.outputs.size()),
               b.tensorType(ElementType::Undefined, {}));
  return types;
}

/// The operands are those that runtime/kernels/Custom.cpp describes.
Results callFunction(Builder &b, StringRef function, const onnx::Node &node,
                     ArrayRef<core::TensorType> types) {
  auto present = llvm::map_to_vector(node.inputs, [](Value v) { return int64_t(bool(v)); });
  present.resize(std::max(present.size(), node.form->inputs.size()));
  auto names = llvm::map_to_vector(
      node.attributes, [](NamedAttribute attribute) { return attribute.getName().strref(); });
  Dims outputs;
  SmallVector<Type> resultTypes;
  for (core::TensorType type : types) {
    outputs.append({static_cast<int>(type.getElement()), type.hasRank() ? type.getRank() : -1});
    for (const Dim &dim : type.getShape())
      outputs.push_back(dim == Dim::unknown() ? -1 : dim);
    if (type.getElement() != ElementType::Undefined)
      resultTypes.push_back(core::BoxType::get(b.context(), type));
  }

  SmallVector<Value> operands{b.box(b.vector(ArrayRef(present))), b.box(b.vector(ArrayRef(names))),
                              b.box(b.vector(ArrayRef(outputs)))};
  for (Value input : node.inputs)
    if (input)
      operands.push_back(b.box(b[input]));
  for (NamedAttribute attribute : node.attributes)
    operands.push_back(b.box(b.constant(onnx::toWeight(attribute.getValue()))));
  auto call = b.create<core::CallOp>(TypeRange(resultTypes), "custom", ValueRange(operands));
  call->setAttr("function", StringAttr::get(b.context(), function));

  Results results;
  for (Value result : call.getResults())
    results.push_back(b.fromHeap(result));
  return results;
}

} // namespace

std::optional<Results> lowerCustom(Builder &b, const Registry &registry, Operation *op,
                                   ValueRange operands, llvm::function_ref<Results()> runBuiltIn) {
  TypeRange types = operands.getTypes();
  CustomKernel *kernel = registry.custom ? registry.custom->find(op, types) : nullptr;
  if (!kernel || kernel->isBuiltIn())
    return std::nullopt;

  onnx::Node node = nodeOf(op, kernel->op);
  auto inputs = llvm::map_to_vector(node.inputs, [&](Value v) { return v ? b.lowered(v) : v; });
  onnx::checkInputTypes(kernel->op, llvm::map_to_vector(inputs, [](Value input) {
                          return input ? input.getType() : Type();
                        }));
  auto deduced = llvm::map_to_vector(llvm::seq(op->getNumResults()), [&](unsigned position) {
    return onnx::deduceType(b.context(), kernel->op,
                            onnx::parameterAt(kernel->op.outputs, position), inputs);
  });
  registry.noteUse(op, kernel->binding.kernel);

  Results given;
  if (kernel->functions) {
    llvm::SaveAndRestore expanding(kernel->isExpanding, true);
    llvm::SaveAndRestore unobserved(b.observer, {});
    given = b.inlineGraph(*kernel->functions->expand(node, types), operands);
  } else {
    auto trace = [&] { return traceBuiltIn(registry, runBuiltIn); };
    given = callFunction(
        b, kernel->binding.kernel.name, node,
        outputTypes(b, *kernel, node, deduced,
                    registry.find(op, types) ? llvm::function_ref<Results()>(trace) : nullptr));
  }

  Results results;
  const Value *next = given.begin();
  for (auto [wanted, type] : llvm::zip(node.outputs, deduced)) {
    results.push_back(wanted ? *next++ : Value());
    ElementType expected = elementOrUndefined(type),
                actual = wanted ? elementOrUndefined(results.back().getType()) : expected;
    requireSupported(expected == ElementType::Undefined || actual == ElementType::Undefined ||
                         actual == expected,
                     kernel->entry.where, ": the function gives ", actual, " for an output of ",
                     expected);
  }
  return results;
}

std::string suggestEntry(Operation *op, TypeRange operandTypes) {
  std::string key = "op", declaration = onnx::operatorName(op), limits;
  if (auto unknown = dyn_cast<onnx::UnknownOp>(op)) {
    std::vector<std::string> arguments;
    for (auto [position, input] : llvm::enumerate(nodeInputs(op)))
      arguments.push_back(llvm::formatv("Tensor{0} x{1}", input ? "" : "?", position));
    for (NamedAttribute attribute : unknown.getNodeAttributes())
      if (std::optional<AttributeKind> kind = kindOf(attribute.getValue()))
        arguments.push_back((nameOf(*kind) + " " + attribute.getName().strref()).str());
    std::vector<StringRef> results(op->getNumResults(),
                                   op->getNumOperands() > 0 ? "Tensor" : "Tensor<float>");
    key = "func";
    declaration += llvm::formatv(results.size() == 1 ? "({0}) -> {1}" : "({0}) -> ({1})",
                                 llvm::join(arguments, ", "), llvm::join(results, ", "));
  }
  if (!operandTypes.empty() && isa<core::TensorType>(operandTypes.front()))
    limits = "types: [" + onnx::spell(elementOrUndefined(operandTypes.front())) + "], ";
  return "- {" + key + ": \"" + llvm::yaml::escape(declaration) + "\", " + limits +
         "kernels: [{kernel_name: my_kernel, object: my_kernel.o}]}";
}

} // namespace nicolo
