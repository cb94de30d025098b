// Reads a model into a module: applies the options to its inputs, and builds the entry point.
#include "onnx/Import.h"

#include "core/Error.h"
#include "onnx/GraphImporter.h"
#include "onnx/ModelParser.h"
#include "onnx/Ops.h"
#include "onnx/ProtoTypes.h"
#include "onnx/Tensors.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace nicolo::onnx {
namespace {

/// The tensor type that `type` is or holds, or null.
proto::TypeProto::Tensor *tensorWithin(proto::TypeProto &type) {
  if (type.has_sequence_type())
    return tensorWithin(*type.mutable_sequence_type()->mutable_elem_type());
  if (type.has_optional_type())
    return tensorWithin(*type.mutable_optional_type()->mutable_elem_type());
  if (type.has_map_type())
    return tensorWithin(*type.mutable_map_type()->mutable_value_type());
  return type.has_tensor_type() ? type.mutable_tensor_type() : nullptr;
}

bool isFixed(const proto::TensorShapeProto::Dimension &dim) {
  return dim.has_dim_value() && dim.dim_value() >= 0;
}

int64_t parseExtent(StringRef text, const Twine &option) {
  int64_t extent = 0;
  if (text.getAsInteger(10, extent) || extent < 0 || extent > maxExtent)
    throw Error(option + ": '" + text + "' is not a size");
  return extent;
}

proto::ValueInfoProto &findInput(proto::GraphProto &graph, StringRef name, const Twine &option) {
  for (proto::ValueInfoProto &input : *graph.mutable_input())
    if (input.name() == name)
      return input;
  throw Error(option + ": the model has no input '" + name + "'");
}

void applyDim(proto::GraphProto &graph, StringRef setting) {
  std::string option = "--dim " + setting.str();
  if (!setting.contains('='))
    throw Error(option + ": expected NAME=SIZE");
  auto [name, size] = setting.rsplit('=');
  int64_t extent = parseExtent(size, option);
  auto fix = [&](auto &ports) {
    bool found = false;
    for (proto::ValueInfoProto &port : ports) {
      proto::TypeProto::Tensor *tensor = tensorWithin(*port.mutable_type());
      if (!tensor || !tensor->has_shape())
        continue;
      for (auto &dim : *tensor->mutable_shape()->mutable_dim()) {
        if (dim.has_dim_param() && dim.dim_param() == name) {
          dim.set_dim_value(extent);
          found = true;
        }
      }
    }
    return found;
  };
  if (!fix(*graph.mutable_input()))
    throw Error(option + ": no input has a dimension named '" + name + "'");
  fix(*graph.mutable_output());
}

void applyShape(proto::GraphProto &graph, StringRef setting) {
  std::string option = "--shape " + setting.str();
  if (!setting.contains('='))
    throw Error(option + ": expected NAME=SHAPE, such as x=1x3x?x?");
  auto [name, text] = setting.rsplit('=');
  proto::TypeProto::Tensor *tensor = tensorWithin(*findInput(graph, name, option).mutable_type());
  if (!tensor)
    throw Error(option + ": the input is not declared as a tensor");

  SmallVector<StringRef> sizes;
  if (!text.empty())
    text.split(sizes, 'x');
  if (tensor->has_shape() && tensor->shape().dim_size() != std::ssize(sizes))
    throw Error(option + ": the input has rank " + Twine(tensor->shape().dim_size()));
  proto::TensorShapeProto &shape = *tensor->mutable_shape();
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    auto &dim = axis < shape.dim_size() ? *shape.mutable_dim(axis) : *shape.add_dim();
    if (sizes[axis] == "?")
      continue;
    int64_t extent = parseExtent(sizes[axis], option);
    if (isFixed(dim) && dim.dim_value() != extent)
      throw Error(option + ": dimension " + Twine(axis) + " is fixed at " + Twine(dim.dim_value()));
    dim.set_dim_value(extent);
  }
}

/// `role` is "input" or "output".
Signature::Port describePort(MLIRContext *context, proto::ValueInfoProto info, StringRef role) {
  Signature::Port port;
  port.name = info.name();
  try {
    port.type = importType(context, info.type());
  } catch (const Error &error) {
    throw Error(role + " '" + info.name() + "': " + error.what());
  }
  proto::TypeProto::Tensor *tensor = tensorWithin(*info.mutable_type());
  if (tensor && tensor->has_shape()) {
    port.shape.emplace();
    for (const auto &dim : tensor->shape().dim())
      port.shape->push_back(
          {isFixed(dim) ? std::optional(dim.dim_value()) : std::nullopt, dim.dim_param()});
  }
  return port;
}

/// The C interface holds these names as C strings.
void checkPortNames(ArrayRef<Signature::Port> ports, StringRef role) {
  auto checkName = [&](StringRef name, const Twine &subject) {
    if (name.contains('\0'))
      throw Error(subject + " '" + escapeNul(name) + "' contains a NUL character; rename it");
  };
  for (const Signature::Port &port : ports) {
    checkName(port.name, "the name of " + role);
    if (port.shape)
      for (const Signature::Dimension &dimension : *port.shape)
        checkName(dimension.name, role + " '" + port.name + "': the name of dimension");
  }
}

Signature describeModel(const proto::ModelProto &model) {
  Signature signature;
  signature.producerName = model.producer_name();
  signature.graphName = model.graph().name();
  signature.graphDescription = model.graph().doc_string();
  signature.domain = model.domain();
  signature.description = model.doc_string();
  signature.modelVersion = model.model_version();
  for (const proto::StringStringEntryProto &entry : model.metadata_props())
    signature.metadata.emplace_back(entry.key(), entry.value());
  return signature;
}

/// The initialisers that stay constant even if the graph lists them as inputs.
llvm::DenseSet<StringRef> frozenNames(proto::GraphProto &graph, const ImportOptions &options) {
  llvm::DenseSet<StringRef> initialized;
  for (const proto::TensorProto &tensor : graph.initializer())
    initialized.insert(tensor.name());
  for (const proto::SparseTensorProto &sparse : graph.sparse_initializer())
    initialized.insert(sparse.values().name());

  llvm::DenseSet<StringRef> frozen = initialized;
  for (const std::string &name : options.overridable) {
    findInput(graph, name, "--overridable " + name);
    if (!initialized.contains(name))
      throw Error("--overridable " + name + ": the input has no initialiser");
    frozen.erase(name);
  }
  return frozen;
}

/// Null if there is no such initialiser.
Attribute importInitializer(MLIRContext *context, const proto::GraphProto &graph,
                            const std::string &name, ModelFiles &files) try {
  for (const proto::TensorProto &tensor : graph.initializer())
    if (tensor.name() == name)
      return importTensor(context, tensor, &files);
  for (const proto::SparseTensorProto &sparse : graph.sparse_initializer())
    if (sparse.values().name() == name)
      return importTensor(context, sparse, &files);
  return {};
} catch (const Error &error) {
  throw Error("initialiser '" + name + "': " + error.what());
}

} // namespace

OwningOpRef<ModuleOp> importModel(MLIRContext &context, StringRef path,
                                  const ImportOptions &options) {
  ModelFiles files(path);
  proto::ModelProto model = parseModel(files.contents());
  proto::GraphProto &graph = *model.mutable_graph();
  for (const std::string &setting : options.dims)
    applyDim(graph, setting);
  for (const std::string &setting : options.shapes)
    applyShape(graph, setting);
  if (!options.outputs.empty())
    graph.clear_output();
  for (const std::string &name : options.outputs)
    graph.add_output()->set_name(name);
  llvm::DenseSet<StringRef> frozen = frozenNames(graph, options);

  context.loadDialect<OnnxDialect, func::FuncDialect>();
  OpBuilder builder(&context);
  Location nowhere = builder.getUnknownLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(nowhere);
  builder.setInsertionPointToEnd(module->getBody());
  auto main = func::FuncOp::create(builder, nowhere, "main", builder.getFunctionType({}, {}));
  Block *body = main.addEntryBlock();
  builder.setInsertionPointToEnd(body);

  Signature signature = describeModel(model);
  SmallVector<Value> inputs;
  for (proto::ValueInfoProto &input : *graph.mutable_input()) {
    Signature::Port port = describePort(&context, input, "input");
    if (frozen.contains(input.name())) {
      inputs.emplace_back();
      // Before IR version 4 every initialiser had to be listed as an input.
      if (model.ir_version() >= 4)
        signature.overridable.push_back(port);
      continue;
    }
    proto::TypeProto::Tensor *tensor = tensorWithin(*input.mutable_type());
    if (!tensor || !tensor->elem_type())
      throw Error("input '" + port.name + "' has no declared element type");
    if (input.type().has_tensor_type() && llvm::is_contained(options.overridable, port.name))
      port.initial = importInitializer(&context, graph, port.name, files);
    inputs.push_back(body->addArgument(port.type, NameLoc::get(builder.getStringAttr(port.name))));
    signature.inputs.push_back(port);
  }

  SmallVector<Value> outputs = GraphImporter(builder, model, files).importMain(graph, inputs);
  func::ReturnOp::create(builder, nowhere, outputs);
  main.setType(builder.getFunctionType(body->getArgumentTypes(), ValueRange(outputs).getTypes()));

  for (const proto::ValueInfoProto &output : graph.output())
    signature.outputs.push_back(describePort(&context, output, "output"));
  checkPortNames(signature.inputs, "input");
  checkPortNames(signature.overridable, "input");
  checkPortNames(signature.outputs, "output");
  signature.dataFiles = files.dataFiles();
  writeSignature(*module, signature);
  return module;
}

} // namespace nicolo::onnx
