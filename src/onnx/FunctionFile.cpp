// A user's ONNX function, in a file of its own, as the definition of an operator.
#include "onnx/FunctionFile.h"

#include "core/Error.h"
#include "onnx/FunctionBody.h"
#include "onnx/GraphImporter.h"
#include "onnx/ModelParser.h"
#include "onnx/Ops.h"

using namespace mlir;

namespace nicolo::onnx {

struct FunctionFile::Contents {
  ModelFiles files;
  proto::ModelProto model = {};
  const proto::FunctionProto *function = nullptr;
};

FunctionFile::FunctionFile(StringRef path, StringRef name)
    : contents(new Contents{ModelFiles(path)}) {
  StringRef bytes = contents->files.contents();
  bytes.consume_front("\xEF\xBB\xBF");
  bool isBare = (bytes.ltrim().starts_with("<") || bytes.ltrim().starts_with("#")) &&
                !bytes.contains("ir_version");
  // On the same line, so that the parser's line numbers stay right.
  contents->model = isBare ? parseModel(("<ir_version: 10> functions () => () {} " + bytes).str())
                           : parseModel(contents->files.contents());

  for (const proto::FunctionProto &function : contents->model.functions()) {
    if (function.name() != name && function.domain() + "::" + function.name() != name)
      continue;
    if (contents->function)
      throw Error("several functions are named '" + name + "'");
    contents->function = &function;
  }
  if (!contents->function)
    throw Error("unknown kernel '" + name + "': the file has no such function");
}

FunctionFile::~FunctionFile() = default;

std::unique_ptr<Region> FunctionFile::expand(const Node &node, TypeRange operandTypes) {
  proto::NodeProto call;
  call.set_name(nodeName(node.location));
  for (bool isWanted : node.outputs)
    call.add_output(isWanted ? "output" : "");
  while (!call.output().empty() && call.output().rbegin()->empty())
    call.mutable_output()->RemoveLast();
  for (NamedAttribute attribute : node.attributes)
    *call.add_attribute() = exportAttribute(attribute.getName().str(), attribute.getValue());

  auto region = std::make_unique<Region>();
  Block &block = region->emplaceBlock();
  auto inputs = llvm::map_to_vector(node.inputs, [&](Value input) -> Value {
    return input ? block.addArgument(operandTypes[block.getNumArguments()], node.location)
                 : Value();
  });
  OpBuilder builder(node.location.getContext());
  builder.setInsertionPointToEnd(&block);
  SmallVector<Value> outputs = GraphImporter(builder, contents->model, contents->files)
                                   .importCall(*contents->function, call, inputs);
  if (std::ssize(outputs) - llvm::count(outputs, Value()) != llvm::count(node.outputs, true))
    throw Error("an output of the function is an input that the node leaves out");
  llvm::erase(outputs, Value());
  YieldOp::create(builder, node.location, outputs);
  return region;
}

} // namespace nicolo::onnx
