// Checks a node against its schema, and creates its op.
#include "onnx/Node.h"

#include "core/Error.h"
#include "onnx/OperatorTable.h"
#include "onnx/Ops.h"

using namespace mlir;

namespace nicolo::onnx {

/// `present` has a flag for each position, and `noun` is "input" or "output".
static void checkArity(StringRef op, StringRef noun, ArrayRef<schema::Parameter> parameters,
                       ArrayRef<bool> present) {
  for (auto [position, parameter] : llvm::enumerate(parameters)) {
    ArrayRef<bool> rest = present.drop_front(std::min(position, present.size()));
    if (parameter.arity == schema::Arity::Variadic) {
      if (rest.size() < parameter.minimum)
        throw Error(op + " needs at least " + Twine(position + parameter.minimum) + " " + noun +
                    "(s)");
      if (noun == "input" && llvm::is_contained(rest, false))
        throw Error(op + " cannot leave out one of its '" + parameter.name + "'");
      return;
    }
    // A required output may go unnamed: it is then just unused.
    if (parameter.arity == schema::Arity::Single && noun == "input" && (rest.empty() || !rest[0]))
      throw Error(op + " needs the input '" + parameter.name + "'");
  }
  if (llvm::is_contained(present.drop_front(std::min(parameters.size(), present.size())), true))
    throw Error(op + " has at most " + Twine(parameters.size()) + " " + noun + "(s), not " +
                Twine(present.size()));
}

void checkNode(const Node &node) {
  const schema::Operator &form = *node.form;
  checkArity(form.name, "input", form.inputs,
             llvm::map_to_vector(node.inputs, [](Value input) { return bool(input); }));
  checkArity(form.name, "output", form.outputs, node.outputs);
  for (const auto &attribute : llvm::concat<const schema::Attribute>(form.attributes, form.graphs))
    if (attribute.required && !node.attributes.get(attribute.name) &&
        !node.graphs.contains(attribute.name))
      throw Error(form.name + " needs the attribute '" + attribute.name + "'");
}

Operation *createOp(OpBuilder &builder, Node &node) {
  checkNode(node);
  const schema::Operator &form = *node.form;
  NamedAttrList attributes;
  for (NamedAttribute given : node.attributes) {
    auto declared = llvm::find_if(form.attributes, [&](const schema::Attribute &attribute) {
      return attribute.name == given.getName();
    });
    if (declared == form.attributes.end())
      throw Error("no rule upgrades " + form.name + "'s attribute '" + given.getName().strref() +
                  "'");
    attributes.append(declared->identifier, given.getValue());
  }

  OperationState state(node.location, "onnx." + form.mnemonic());
  buildOperator(builder, state, node.inputs, attributes,
                node.outputs.size() + 1 - form.outputs.size());
  for (auto [position, output] : llvm::enumerate(form.outputs))
    if (output.arity == schema::Arity::Optional &&
        (position >= node.outputs.size() || !node.outputs[position]))
      state.types[position] = builder.getNoneType();
  for (auto [graph, region] : llvm::zip(form.graphs, state.regions))
    if (auto given = node.graphs.find(graph.name); given != node.graphs.end())
      region->takeBody(*given->second);

  Operation *op = builder.create(state);
  checkOperandTypes(op, op->getOperandTypes());
  return op;
}

Attribute defaultValue(Builder &builder, const schema::Attribute &attribute) {
  return std::visit(
      llvm::makeVisitor(
          [&](std::monostate) { return Attribute(); },
          [&](int64_t value) -> Attribute { return builder.getI64IntegerAttr(value); },
          [&](float value) -> Attribute { return builder.getF32FloatAttr(value); },
          [&](const std::string &value) -> Attribute { return builder.getStringAttr(value); },
          [&](const std::vector<int64_t> &values) -> Attribute {
            return builder.getDenseI64ArrayAttr(values);
          },
          [&](const std::vector<float> &values) -> Attribute {
            return builder.getDenseF32ArrayAttr(values);
          },
          [&](const std::vector<std::string> &values) -> Attribute {
            return builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(values));
          }),
      attribute.defaultValue);
}

core::WeightAttr toWeight(Attribute attribute) {
  using core::WeightAttr;
  auto type = [&](ElementType element, ArrayRef<Dim> shape = {}) {
    return core::TensorType::get(attribute.getContext(), element, shape);
  };
  if (auto value = dyn_cast<IntegerAttr>(attribute))
    return WeightAttr::of<int64_t>(type(ElementType::I64), value.getInt());
  if (auto value = dyn_cast<FloatAttr>(attribute))
    return WeightAttr::of<float>(type(ElementType::F32), value.getValue().convertToFloat());
  if (auto value = dyn_cast<StringAttr>(attribute))
    return WeightAttr::ofStrings(type(ElementType::String), value.getValue());
  if (auto values = dyn_cast<DenseI64ArrayAttr>(attribute))
    return WeightAttr::of(type(ElementType::I64, Dim(values.size())), values.asArrayRef());
  if (auto values = dyn_cast<DenseF32ArrayAttr>(attribute))
    return WeightAttr::of(type(ElementType::F32, Dim(values.size())), values.asArrayRef());
  if (auto values = dyn_cast<ArrayAttr>(attribute))
    return WeightAttr::ofStrings(type(ElementType::String, Dim(values.size())), stringsOf(values));
  return cast<WeightAttr>(attribute);
}

} // namespace nicolo::onnx
