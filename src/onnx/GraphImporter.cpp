// Imports graphs and function bodies: resolves names and attributes, and inlines calls.
#include "onnx/GraphImporter.h"

#include "core/Error.h"
#include "core/Ops.h"
#include "onnx/OperatorTable.h"
#include "onnx/Ops.h"
#include "onnx/ProtoTypes.h"
#include "onnx/Tensors.h"
#include "onnx/Upgrade.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace nicolo::onnx {
namespace {

/// Far above real models. They stop functions that call themselves, or that double at each level.
constexpr int maxDepth = 100;
constexpr int64_t maxNodes = 1'000'000;

/// An Error that already names its node or initialiser.
struct PlacedError : Error {
  using Error::Error;
};

StringRef domainName(StringRef domain) {
  return domain.empty() ? StringRef(schema::defaultDomain) : domain;
}

void addOpsets(llvm::StringMap<int64_t> &opsets,
               const google::protobuf::RepeatedPtrField<proto::OperatorSetIdProto> &imports) {
  for (const proto::OperatorSetIdProto &opset : imports)
    opsets[domainName(opset.domain())] = opset.version();
}

void checkAttribute(const schema::Operator &form, StringRef name,
                    const proto::AttributeProto &value) {
  const auto &declared = schema::findSchema(form.domain, form.name, form.version)->attributes();
  auto found = declared.find(name.str());
  if (found == declared.end())
    throw Error("version " + Twine(form.version) + " of " + form.name + " has no attribute '" +
                name + "'");
  if (found->second.type != value.type())
    throw Error(form.name + "'s attribute '" + name + "' must be " +
                proto::AttributeProto::AttributeType_Name(found->second.type) + ", not " +
                proto::AttributeProto::AttributeType_Name(value.type()));
}

} // namespace

std::string escapeNul(StringRef name) {
  return llvm::join(llvm::split(name, StringRef("\0", 1)), "\\x00");
}

/// The model, or one call of a function.
struct GraphImporter::Frame {
  Opsets opsets;
  Arguments attributes = {};
  /// The calls that lead here, as the start of a node's name.
  std::string path = {};
};

/// The names of one graph. A function's input that the call leaves out has a null value.
struct GraphImporter::Scope {
  const Frame &frame;
  const Scope *parent = nullptr;
  llvm::StringMap<Value> values = {};

  void define(StringRef name, Value value) {
    if (!values.try_emplace(name, value).second)
      throw Error("the value '" + name + "' is defined twice");
  }

  Value lookup(StringRef name) const {
    for (const Scope *scope = this; scope; scope = scope->parent)
      if (auto found = scope->values.find(name); found != scope->values.end())
        return found->second;
    throw Error("no node, input or initialiser defines '" + name + "'");
  }
};

GraphImporter::GraphImporter(OpBuilder &builder, const proto::ModelProto &model, ModelFiles &files)
    : builder(builder), files(&files) {
  // Opset imports came with IR version 3.
  if (model.ir_version() < 3)
    modelOpsets[schema::defaultDomain] = 1;
  addOpsets(modelOpsets, model.opset_import());
  for (const proto::FunctionProto &function : model.functions())
    functions[{domainName(function.domain()), function.name(), function.overload()}] = &function;
}

GraphImporter::GraphImporter(OpBuilder &builder, Operation *expanded)
    : builder(builder), expanded(expanded) {
  // The bodies of preview operators use the default domain without importing it.
  modelOpsets[schema::defaultDomain] = schema::newestOpset(schema::defaultDomain).value();
}

SmallVector<Value> GraphImporter::importMain(const proto::GraphProto &graph,
                                             ArrayRef<Value> inputs) {
  Frame frame{modelOpsets};
  Scope scope{frame};
  return importGraph(graph, inputs, scope);
}

SmallVector<Value> GraphImporter::importCall(const proto::FunctionProto &function,
                                             const proto::NodeProto &call, ArrayRef<Value> inputs) {
  Frame frame{modelOpsets};
  return inlineFunction(function, call, inputs, Scope{frame});
}

Location GraphImporter::locate(const Twine &name) {
  return expanded ? expanded->getLoc() : NameLoc::get(builder.getStringAttr(escapeNul(name.str())));
}

SmallVector<Value> GraphImporter::importGraph(const proto::GraphProto &graph,
                                              ArrayRef<Value> inputs, Scope &scope) {
  llvm::DenseSet<StringRef> given;
  for (auto [input, value] : llvm::zip_equal(graph.input(), inputs)) {
    if (value) {
      scope.define(input.name(), value);
      given.insert(input.name());
    }
  }
  auto initialize = [&](StringRef name, const auto &tensor) {
    if (given.contains(name))
      return;
    try {
      core::WeightAttr weight = importTensor(builder.getContext(), tensor, files);
      scope.define(name, core::ConstantOp::create(builder, locate(name), weight));
    } catch (const Error &error) {
      throw PlacedError("initialiser '" + escapeNul(name) + "': " + error.what());
    }
  };
  for (const proto::TensorProto &tensor : graph.initializer())
    initialize(tensor.name(), tensor);
  for (const proto::SparseTensorProto &sparse : graph.sparse_initializer())
    initialize(sparse.values().name(), sparse);

  importNodes(graph.node(), scope);

  Values outputs;
  for (const proto::ValueInfoProto &output : graph.output()) {
    outputs.push_back(scope.lookup(output.name()));
    if (!outputs.back())
      throw Error("the output '" + output.name() + "' is an input that the call leaves out");
  }
  return outputs;
}

std::unique_ptr<Region> GraphImporter::importSubgraph(const Argument &graph, Location location) {
  const proto::GraphProto &source = graph.value->g();
  llvm::DenseSet<StringRef> initialized;
  for (const proto::TensorProto &tensor : source.initializer())
    initialized.insert(tensor.name());

  auto region = std::make_unique<Region>();
  Block &block = region->emplaceBlock();
  // Before IR version 4 a subgraph lists its initialisers among its inputs too.
  Values inputs;
  for (const proto::ValueInfoProto &input : source.input())
    inputs.push_back(initialized.contains(input.name())
                         ? Value()
                         : block.addArgument(importType(builder.getContext(), input.type()),
                                             locate(input.name())));

  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(&block);
  Scope scope{graph.scope->frame, graph.scope};
  YieldOp::create(builder, location, importGraph(source, inputs, scope));
  return region;
}

SmallVector<Value> GraphImporter::inlineFunction(const proto::FunctionProto &function,
                                                 const proto::NodeProto &call,
                                                 ArrayRef<Value> inputs, const Scope &caller) {
  if (std::ssize(inputs) > function.input_size() || call.output_size() > function.output_size())
    throw Error("the function " + function.name() + " has only " + Twine(function.input_size()) +
                " input(s) and " + Twine(function.output_size()) + " output(s)");

  Frame frame{modelOpsets, resolveAttributes(call, caller),
              caller.frame.path + nameOfNode(call) + "/"};
  addOpsets(frame.opsets, function.opset_import());
  Scope scope{frame};
  for (const proto::AttributeProto &fallback : function.attribute_proto())
    frame.attributes.insert({fallback.name(), {&fallback, &scope}});
  for (auto [position, name] : llvm::enumerate(function.input()))
    scope.define(name, position < inputs.size() ? inputs[position] : Value());

  importNodes(function.node(), scope);

  Values outputs;
  for (auto [actual, formal] : llvm::zip(call.output(), function.output()))
    outputs.push_back(actual.empty() ? Value() : scope.lookup(formal));
  return outputs;
}

void GraphImporter::importNodes(const NodeList &nodes, Scope &scope) {
  llvm::SaveAndRestore nested(depth, depth + 1);
  if (depth > maxDepth)
    throw Error("functions and subgraphs are nested more than " + Twine(maxDepth) +
                " deep; does a function call itself?");

  for (const proto::NodeProto *node : sortNodes(nodes)) {
    std::string name = escapeNul(scope.frame.path + nameOfNode(*node));
    try {
      if (++nodeCount > maxNodes)
        throw Error("the model expands to more than " + Twine(maxNodes) + " nodes");
      Values results = importNode(*node, scope, locate(name));
      for (auto [output, result] : llvm::zip(node->output(), results))
        if (!output.empty())
          scope.define(output, result);
    } catch (const PlacedError &) {
      throw;
    } catch (const Error &error) {
      // Lowering names the node whose body this is.
      if (expanded)
        throw;
      throw PlacedError("node '" + name + "': " + error.what());
    }
  }
}

SmallVector<Value> GraphImporter::importNode(const proto::NodeProto &node, const Scope &scope,
                                             Location location) {
  Values inputs;
  for (const std::string &name : node.input())
    inputs.push_back(name.empty() ? Value() : scope.lookup(name));
  while (!inputs.empty() && !inputs.back())
    inputs.pop_back();

  if (expanded && node.domain() == subgraphDomain)
    return copySubgraph(node.op_type(), inputs);
  auto function = functions.find({domainName(node.domain()), node.op_type(), node.overload()});
  if (function != functions.end())
    return inlineFunction(*function->second, node, inputs, scope);
  if (const schema::Operator *form = findForm(node, scope))
    return importOperator(node, {location, form, inputs}, scope);
  return importUnknown(node, inputs, scope, location);
}

/// The schema that the node follows, or null if the dialect has no op for it.
const schema::Operator *GraphImporter::findForm(const proto::NodeProto &node, const Scope &scope) {
  StringRef domain = domainName(node.domain());
  std::optional<int> newest = schema::newestOpset(domain);
  if (!newest)
    return nullptr;
  int64_t opset = scope.frame.opsets.lookup(domain);
  if (opset < 1)
    throw Error("the model imports no opset of " + domain);
  if (opset > *newest)
    throw Error("the model needs opset " + Twine(opset) + " of " + domain +
                ", and the newest that Nicolo knows is " + Twine(*newest));

  const schema::Operator *op = OperatorTable::of(builder.getContext()).find(domain, node.op_type());
  if (!op)
    return nullptr;
  const proto::OpSchema *schema = schema::findSchema(domain, op->name, static_cast<int>(opset));
  if (!schema)
    throw Error(op->name + " is not yet in opset " + Twine(opset) + ", which the model imports");
  int version = schema->since_version();
  if (version >= op->version)
    return version == op->version ? op : nullptr;
  auto [form, isNew] = olderForms.try_emplace(schema);
  if (isNew)
    form->second = schema::describeOperator(domain, op->name, version).value();
  return &form->second;
}

SmallVector<Value> GraphImporter::importOperator(const proto::NodeProto &source, Node node,
                                                 const Scope &scope) {
  const schema::Operator &form = *node.form;
  node.outputs = llvm::map_to_vector(source.output(), [](auto &name) { return !name.empty(); });
  for (const auto &[name, argument] : resolveAttributes(source, scope)) {
    // ONNX leaves these names to tools.
    if (name.starts_with("__"))
      continue;
    checkAttribute(form, name, *argument.value);
    if (argument.value->type() != proto::AttributeProto::GRAPH) {
      node.attributes.set(name, importAttribute(*argument.value));
      continue;
    }
    Region &region = *(node.graphs[name.str()] = importSubgraph(argument, node.location));
    if (form.hasFunctionBody) {
      SmallVector<Type> declared;
      for (const proto::ValueInfoProto &output : argument.value->g().output())
        declared.push_back(importType(builder.getContext(), output.type()));
      region.front().back().setAttr(declaredTypesAttribute, builder.getTypeArrayAttr(declared));
    }
  }
  checkNode(node);

  if (form.name != "Constant")
    return createUpgraded(builder, node);
  if (node.attributes.getAttrs().size() != 1)
    throw Error("Constant needs exactly one attribute");
  core::WeightAttr weight = toWeight(node.attributes.begin()->getValue());
  return {core::ConstantOp::create(builder, node.location, weight)};
}

SmallVector<Value> GraphImporter::importUnknown(const proto::NodeProto &node,
                                                ArrayRef<Value> inputs, const Scope &scope,
                                                Location location) {
  NamedAttrList attributes;
  SmallVector<std::unique_ptr<Region>> graphs;
  for (const auto &[name, argument] : resolveAttributes(node, scope)) {
    if (argument.value->type() == proto::AttributeProto::GRAPH) {
      attributes.set(name, builder.getI64IntegerAttr(std::ssize(graphs)));
      graphs.push_back(importSubgraph(argument, location));
    } else {
      attributes.set(name, importAttribute(*argument.value));
    }
  }
  Values operands;
  SmallVector<int64_t> absent;
  for (auto [position, input] : llvm::enumerate(inputs)) {
    if (input)
      operands.push_back(input);
    else
      absent.push_back(static_cast<int64_t>(position));
  }

  StringRef domain = domainName(node.domain());
  SmallVector<Type> types(node.output_size(), core::UnknownType::get(builder.getContext()));
  auto op = UnknownOp::create(
      builder, location, types, operands, domain, node.op_type(), scope.frame.opsets.lookup(domain),
      attributes.getDictionary(builder.getContext()), absent, graphs.size());
  for (auto [region, graph] : llvm::zip(op.getGraphs(), graphs))
    region.takeBody(*graph);
  return op.getResults();
}

SmallVector<Value> GraphImporter::copySubgraph(StringRef name, ArrayRef<Value> inputs) {
  const auto &graphs = operatorOf(expanded->getName()).graphs;
  auto graph = llvm::find_if(graphs, [&](const schema::Attribute &g) { return g.name == name; });
  Block &block = expanded->getRegion(graph - graphs.begin()).front();
  IRMapping values;
  values.map(block.getArguments(), inputs);
  for (Operation &op : block.without_terminator())
    builder.clone(op, values);
  return llvm::map_to_vector(block.back().getOperands(),
                             [&](Value value) { return values.lookupOrDefault(value); });
}

/// A reference to an attribute that the call leaves out leaves this one out too.
GraphImporter::Arguments GraphImporter::resolveAttributes(const proto::NodeProto &node,
                                                          const Scope &scope) {
  Arguments arguments;
  for (const proto::AttributeProto &attribute : node.attribute()) {
    Argument argument{&attribute, &scope};
    if (!attribute.ref_attr_name().empty()) {
      auto bound = scope.frame.attributes.find(attribute.ref_attr_name());
      if (bound == scope.frame.attributes.end())
        continue;
      argument = bound->second;
    }
    if (attribute.name().empty())
      throw Error("an attribute has no name");
    if (!arguments.insert({attribute.name(), argument}).second)
      throw Error("the attribute '" + attribute.name() + "' is given twice");
  }
  return arguments;
}

Attribute GraphImporter::importAttribute(const proto::AttributeProto &attribute) {
  MLIRContext *context = builder.getContext();
  auto tensor = [&](const auto &value) -> Attribute { return importTensor(context, value, files); };
  auto type = [&](const auto &value) -> Attribute {
    return TypeAttr::get(importType(context, value));
  };
  switch (attribute.type()) {
  case proto::AttributeProto::INT: return builder.getI64IntegerAttr(attribute.i());
  case proto::AttributeProto::FLOAT: return builder.getF32FloatAttr(attribute.f());
  case proto::AttributeProto::STRING: return builder.getStringAttr(attribute.s());
  case proto::AttributeProto::TENSOR: return tensor(attribute.t());
  case proto::AttributeProto::SPARSE_TENSOR: return tensor(attribute.sparse_tensor());
  case proto::AttributeProto::TYPE_PROTO: return type(attribute.tp());
  case proto::AttributeProto::INTS:
    return builder.getDenseI64ArrayAttr(llvm::to_vector(attribute.ints()));
  case proto::AttributeProto::FLOATS:
    return builder.getDenseF32ArrayAttr(llvm::to_vector(attribute.floats()));
  case proto::AttributeProto::STRINGS:
    return builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(attribute.strings()));
  case proto::AttributeProto::TENSORS:
    return builder.getArrayAttr(llvm::map_to_vector(attribute.tensors(), tensor));
  case proto::AttributeProto::SPARSE_TENSORS:
    return builder.getArrayAttr(llvm::map_to_vector(attribute.sparse_tensors(), tensor));
  case proto::AttributeProto::TYPE_PROTOS:
    return builder.getArrayAttr(llvm::map_to_vector(attribute.type_protos(), type));
  default:
    throw Error("the attribute '" + attribute.name() + "' is of the unsupported kind " +
                proto::AttributeProto::AttributeType_Name(attribute.type()));
  }
}

} // namespace nicolo::onnx
