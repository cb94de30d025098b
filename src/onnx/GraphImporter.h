// Imports graphs and function bodies: resolves names and attributes, and inlines calls.
#pragma once

#include "onnx/ModelFiles.h"
#include "onnx/Node.h"
#include "onnx/NodeOrder.h"

#include "llvm/ADT/StringMap.h"

namespace nicolo::onnx {

/// A node of this domain stands for a copy of the expanded op's subgraph that its op_type names.
inline constexpr llvm::StringLiteral subgraphDomain = "nicolo.subgraph";
/// On the onnx.yield of a subgraph that a function body may need: the declared output types.
inline constexpr llvm::StringLiteral declaredTypesAttribute = "onnx.declared";

/// `name` with each NUL as \x00. A message is a C string, which a NUL would truncate.
std::string escapeNul(llvm::StringRef name);

class GraphImporter {
public:
  /// For the graph of `model`.
  GraphImporter(mlir::OpBuilder &builder, const proto::ModelProto &model, ModelFiles &files);
  /// For the function body of `expanded`.
  GraphImporter(mlir::OpBuilder &builder, mlir::Operation *expanded);

  /// Returns the graph's outputs. `inputs` has null for each input that keeps its initialiser.
  llvm::SmallVector<mlir::Value> importMain(const proto::GraphProto &graph,
                                            llvm::ArrayRef<mlir::Value> inputs);

  /// Inlines `function` as `call` uses it. Inputs and outputs that are left out are null.
  llvm::SmallVector<mlir::Value> importCall(const proto::FunctionProto &function,
                                            const proto::NodeProto &call,
                                            llvm::ArrayRef<mlir::Value> inputs);

private:
  struct Frame;
  struct Scope;
  /// An attribute's value, with the scope in which a graph was written.
  struct Argument {
    const proto::AttributeProto *value;
    const Scope *scope;
  };
  using Arguments = std::map<llvm::StringRef, Argument>;
  using Values = llvm::SmallVector<mlir::Value>;
  using Opsets = llvm::StringMap<int64_t>;

  Values importGraph(const proto::GraphProto &graph, llvm::ArrayRef<mlir::Value> inputs,
                     Scope &scope);
  std::unique_ptr<mlir::Region> importSubgraph(const Argument &graph, mlir::Location location);
  Values inlineFunction(const proto::FunctionProto &function, const proto::NodeProto &call,
                        llvm::ArrayRef<mlir::Value> inputs, const Scope &caller);
  void importNodes(const NodeList &nodes, Scope &scope);
  Values importNode(const proto::NodeProto &node, const Scope &scope, mlir::Location location);
  Values importOperator(const proto::NodeProto &source, Node node, const Scope &scope);
  Values importUnknown(const proto::NodeProto &node, llvm::ArrayRef<mlir::Value> inputs,
                       const Scope &scope, mlir::Location location);
  Values copySubgraph(llvm::StringRef name, llvm::ArrayRef<mlir::Value> inputs);

  Arguments resolveAttributes(const proto::NodeProto &node, const Scope &scope);
  mlir::Attribute importAttribute(const proto::AttributeProto &attribute);
  const schema::Operator *findForm(const proto::NodeProto &node, const Scope &scope);
  mlir::Location locate(const llvm::Twine &name);

  mlir::OpBuilder &builder;
  ModelFiles *files = nullptr;
  mlir::Operation *expanded = nullptr;
  Opsets modelOpsets;
  std::map<std::tuple<llvm::StringRef, llvm::StringRef, llvm::StringRef>,
           const proto::FunctionProto *>
      functions;
  std::map<const proto::OpSchema *, schema::Operator> olderForms;
  int depth = 0;
  int64_t nodeCount = 0;
};

} // namespace nicolo::onnx
