// Lists and counts a model's nodes.
#include "onnx/Outline.h"

#include "onnx/ModelFiles.h"
#include "onnx/ModelParser.h"
#include "onnx/NodeOrder.h"
#include "schema/Operator.h"

namespace nicolo::onnx {

static std::string operatorOf(const proto::NodeProto &node) {
  bool isDefault = node.domain().empty() || node.domain() == schema::defaultDomain;
  return isDefault ? node.op_type() : node.domain() + "::" + node.op_type();
}

static void countOperators(const NodeList &nodes, Outline &outline) {
  for (const proto::NodeProto &node : nodes) {
    ++outline.operatorCounts[operatorOf(node)];
    for (const proto::AttributeProto &attribute : node.attribute())
      countOperators(attribute.g().node(), outline);
  }
}

Outline readOutline(llvm::StringRef path) {
  ModelFiles files(path);
  proto::ModelProto model = parseModel(files.contents());
  Outline outline;
  outline.irVersion = model.ir_version();
  for (const proto::OperatorSetIdProto &opset : model.opset_import())
    outline.opsets[opset.domain().empty() ? std::string(schema::defaultDomain) : opset.domain()] =
        opset.version();
  countOperators(model.graph().node(), outline);
  for (const proto::FunctionProto &function : model.functions())
    countOperators(function.node(), outline);
  for (const proto::NodeProto *node : sortNodes(model.graph().node())) {
    std::vector<llvm::StringRef> reads = namesReadBy(*node);
    outline.nodes.push_back({nameOfNode(*node),
                             operatorOf(*node),
                             {reads.begin(), reads.end()},
                             {node->output().begin(), node->output().end()}});
    std::erase(outline.nodes.back().outputs, "");
  }
  for (const proto::ValueInfoProto &output : model.graph().output())
    outline.outputs.push_back(output.name());
  return outline;
}

} // namespace nicolo::onnx
