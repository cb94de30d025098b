// A node on its way into the IR: its names are resolved, but it may still be in an older form.
#pragma once

#include "core/Types.h"
#include "schema/Operator.h"

#include "mlir/IR/Builders.h"

#include <map>

namespace nicolo::onnx {

struct Node {
  mlir::Location location;
  /// The schema that the fields below follow.
  const schema::Operator *form;
  /// Null where an input is left out.
  llvm::SmallVector<mlir::Value> inputs;
  /// Whether each output is wanted.
  llvm::SmallVector<bool> outputs = {true};
  /// By their names in the schema.
  mlir::NamedAttrList attributes = {};
  std::map<std::string, std::unique_ptr<mlir::Region>, std::less<>> graphs = {};
};

/// Throws unless the node has the inputs, outputs and attributes that its form requires.
void checkNode(const Node &node);

/// Creates the op for a node that is in the dialect's form, and takes its graphs.
mlir::Operation *createOp(mlir::OpBuilder &builder, Node &node);

/// The attribute's default, or null if it has none.
mlir::Attribute defaultValue(mlir::Builder &builder, const schema::Attribute &attribute);

/// A scalar or a vector, for an attribute that holds a number, a string or a list of them.
core::WeightAttr toWeight(mlir::Attribute attribute);

} // namespace nicolo::onnx
