// Expands an op into the function body that ONNX defines for its operator.
#include "onnx/FunctionBody.h"

#include "core/Error.h"
#include "onnx/GraphImporter.h"
#include "onnx/OperatorTable.h"
#include "onnx/Ops.h"
#include "onnx/ProtoTypes.h"

#include "onnx/defs/attr_proto_util.h"

using namespace mlir;

namespace nicolo::onnx {

proto::AttributeProto exportAttribute(const std::string &name, Attribute attribute) {
  if (auto value = dyn_cast<IntegerAttr>(attribute))
    return proto::MakeAttribute(name, value.getInt());
  if (auto value = dyn_cast<FloatAttr>(attribute))
    return proto::MakeAttribute(name, value.getValue().convertToFloat());
  if (auto value = dyn_cast<StringAttr>(attribute))
    return proto::MakeAttribute(name, value.str());
  if (auto values = dyn_cast<DenseI64ArrayAttr>(attribute))
    return proto::MakeAttribute(name, values.asArrayRef().vec());
  if (auto values = dyn_cast<DenseF32ArrayAttr>(attribute))
    return proto::MakeAttribute(name, values.asArrayRef().vec());
  if (auto values = dyn_cast<ArrayAttr>(attribute)) {
    SmallVector<StringRef> strings = stringsOf(values);
    return proto::MakeAttribute(name, std::vector<std::string>(strings.begin(), strings.end()));
  }
  throw Error("the attribute '" + name + "' cannot be passed to a function body");
}

/// A graph with the region's signature, and one node that the importer replaces by the region.
static proto::GraphProto exportSubgraph(const std::string &name, Block &block) {
  proto::GraphProto graph;
  graph.set_name(name);
  proto::NodeProto *node = graph.add_node();
  node->set_domain(subgraphDomain.str());
  node->set_op_type(name);
  for (auto [index, type] : llvm::enumerate(block.getArgumentTypes())) {
    proto::ValueInfoProto *input = graph.add_input();
    input->set_name(name + ".in" + std::to_string(index));
    *input->mutable_type() = exportType(type);
    node->add_input(input->name());
  }
  auto declared = block.back().getAttrOfType<ArrayAttr>(declaredTypesAttribute);
  for (auto [index, type] : llvm::enumerate(block.back().getOperandTypes())) {
    proto::ValueInfoProto *output = graph.add_output();
    output->set_name(name + ".out" + std::to_string(index));
    *output->mutable_type() =
        exportType(declared ? cast<TypeAttr>(declared[index]).getValue() : type);
    node->add_output(output->name());
  }
  return graph;
}

/// The node that `op` stands for, with its defaults written out.
static proto::NodeProto exportNode(Operation *op, const schema::Operator &form) {
  Builder builder(op);
  proto::NodeProto node;
  node.set_op_type(form.name.str());
  for (Value input : byPosition(op, op->getOperands()))
    node.add_input(input ? "input" : "");
  for (Type type : op->getResultTypes())
    node.add_output(isa<NoneType>(type) ? "" : "output");
  while (!node.output().empty() && node.output().rbegin()->empty())
    node.mutable_output()->RemoveLast();

  for (const schema::Attribute &attribute : form.attributes) {
    Attribute given = op->getAttr(attribute.identifier);
    if (Attribute value = given ? given : defaultValue(builder, attribute))
      *node.add_attribute() = exportAttribute(attribute.name.str(), value);
  }
  for (auto [graph, region] : llvm::zip(form.graphs, op->getRegions()))
    if (!region.empty())
      *node.add_attribute() =
          proto::MakeAttribute(graph.name.str(), exportSubgraph(graph.name.str(), region.front()));
  return node;
}

static proto::FunctionProto buildFunction(const schema::Operator &form,
                                          const proto::NodeProto &node, ArrayRef<Type> inputTypes) {
  const proto::OpSchema *schema = schema::findSchema(form.domain, form.name, form.version);
  if (!schema->HasContextDependentFunction())
    return *schema->GetFunction();

  std::vector<proto::TypeProto> types;
  for (Type type : inputTypes)
    types.push_back(type ? exportType(type) : proto::TypeProto());
  proto::FunctionProto function;
  std::string reason = "these types and attributes";
  try {
    if (schema->BuildContextDependentFunction(
            proto::FunctionBodyBuildContextImpl(node, types), function,
            schema->context_dependent_function_opset_versions().back()))
      return function;
  } catch (const std::exception &error) {
    reason += std::string(": ") + error.what();
  }
  throw Error("ONNX does not define " + form.name + " for " + reason);
}

bool hasFunctionBody(Operation *op) {
  const schema::Operator *form = OperatorTable::of(op->getContext()).find(op->getName());
  return form && form->hasFunctionBody;
}

std::unique_ptr<Region> expandFunctionBody(Operation *op, TypeRange operandTypes) {
  assert(hasFunctionBody(op) && operandTypes.size() == op->getNumOperands());
  const schema::Operator &form = operatorOf(op->getName());
  proto::NodeProto node = exportNode(op, form);
  proto::FunctionProto function = buildFunction(form, node, byPosition(op, operandTypes));

  auto region = std::make_unique<Region>();
  Block &block = region->emplaceBlock();
  for (Type type : operandTypes)
    block.addArgument(type, op->getLoc());
  OpBuilder builder(op->getContext());
  builder.setInsertionPointToEnd(&block);
  SmallVector<Value> outputs =
      GraphImporter(builder, op)
          .importCall(function, node, byPosition(op, ValueRange(block.getArguments())));
  llvm::erase(outputs, Value());
  YieldOp::create(builder, op->getLoc(), outputs);
  return region;
}

} // namespace nicolo::onnx
