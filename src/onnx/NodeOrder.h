// Orders a graph's nodes, since exporters do not always sort them.
#pragma once

#include "schema/Schemas.h"

#include <vector>

namespace nicolo::onnx {

using NodeList = google::protobuf::RepeatedPtrField<proto::NodeProto>;

/// The names that `node` reads, with those that its subgraphs capture.
std::vector<llvm::StringRef> namesReadBy(const proto::NodeProto &node);

/// Puts each node after those whose outputs it or its subgraphs read, and otherwise keeps the
/// order. Throws if there is a cycle.
std::vector<const proto::NodeProto *> sortNodes(const NodeList &nodes);

/// The node's name, or one made from its operator and its first output.
std::string nameOfNode(const proto::NodeProto &node);

} // namespace nicolo::onnx
