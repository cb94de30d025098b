// What an operator's definition works with: the node's operands as tensors, and the core graph.
#pragma once

#include "core/Graph.h"
#include "core/Windows.h"
#include "onnx/Ops.h"
#include "ops/Registry.h"

#include "llvm/ADT/MapVector.h"

namespace nicolo {

/// The outputs of an operator, in the schema's order: tensors, or what Builder::fromHeap gives.
/// An output that the node leaves out may be null or, at the end, missing.
class Results : public llvm::SmallVector<mlir::Value> {
public:
  Results() = default;
  Results(mlir::Value value) { push_back(value); }
  Results(mlir::ValueRange values) { append(values.begin(), values.end()); }
  Results(const Tensor &tensor) { add(tensor); }
  Results(std::initializer_list<Tensor> tensors) : Results(llvm::ArrayRef(tensors)) {}
  Results(const Tensors &tensors) : Results(llvm::ArrayRef(tensors)) {}
  explicit Results(llvm::ArrayRef<Tensor> tensors) {
    for (const Tensor &tensor : tensors)
      add(tensor);
  }
  void add(const Tensor &tensor) { push_back(tensor ? tensor.value() : mlir::Value()); }
};

/// Whether the node asks for this output.
inline bool isWanted(mlir::Value result) { return !llvm::isa<mlir::NoneType>(result.getType()); }

/// Refuses the model unless `condition`, which depends on attributes or element types alone, holds.
/// A failure of Graph::require, by contrast, is left to run time in a branch.
template <typename... Parts> void requireSupported(bool condition, const Parts &...parts) {
  if (!condition)
    Graph::fail(parts...);
}

class RegionBuilder;

class Builder : public Graph {
public:
  Builder(mlir::Block *block, const Registry &registry);
  ~Builder();

  /// An operand of the node. One that is left out gives a null tensor.
  Tensor operator[](mlir::Value operand);
  Tensors operator[](mlir::OperandRange operands);
  /// An operand of any kind, as it was lowered: a tensor, or a heap value.
  mlir::Value lowered(mlir::Value operand);
  /// A lowered value as a heap value, which boxes a tensor.
  mlir::Value toHeap(mlir::Value value);
  /// The inverse. A tensor of open rank stays boxed, and its first use branches on the rank.
  mlir::Value fromHeap(mlir::Value value);

  /// Runs another operator's kernel. `inputs` are in its schema's order, with null for one that is
  /// left out. The results are not narrowed to f16 or bf16.
  template <typename Op>
  Tensors apply(llvm::ArrayRef<Tensor> inputs, llvm::ArrayRef<mlir::NamedAttribute> attributes = {},
                unsigned variadicResults = 1) {
    return apply(Op::getOperationName(), inputs, attributes, variadicResults);
  }
  Tensor matmul(const Tensor &a, const Tensor &b) { return apply<onnx::MatMulOp>({a, b})[0]; }

  /// Lowers a subgraph in place, and returns its outputs.
  Results inlineGraph(mlir::Region &graph, mlir::ValueRange arguments);

  /// The results of `then` if `condition` is not 0, and else those of `otherwise`. Their shapes
  /// and ranks may differ. A side that throws a ShapeError fails at run time, unless both do.
  Results branch(const Dim &condition, llvm::function_ref<Results()> then,
                 llvm::function_ref<Results()> otherwise);

  struct Step {
    Results carried;  ///< for the next iteration
    Results gathered; ///< each is stacked along a new first axis
    Dim proceed = 1;
  };
  /// Runs `body` at most `count` times, and returns the carried values and then the gathered ones.
  /// `body` is called again until the carried types stop widening, so it must have no other effect.
  Results loop(const Dim &count, const Results &initial,
               llvm::function_ref<Step(const Dim &iteration, const Results &carried)> body);

  /// The type of a sequence that has no elements yet, and takes on the shape of the first.
  mlir::Type emptySequenceType(ElementType type) const;
  /// The most specific type that covers both heap types.
  mlir::Type joinTypes(mlir::Type a, mlir::Type b) const;
  /// Makes an empty sequence, or one of `elements`.
  mlir::Value sequence(ElementType type, llvm::ArrayRef<Tensor> elements = {});
  /// The sequence with one more element, at the end if `position` is null.
  mlir::Value inserted(mlir::Value sequence, mlir::Value element, const Tensor &position = {});

  /// If set, this hears of each ONNX value's lowered type, and a node that fails is skipped.
  std::function<void(mlir::Value, mlir::Type)> observer;

  /// The state behind branches, loops and open ranks: see ops/Regions.h.
  const std::unique_ptr<RegionBuilder> regions;

private:
  friend class RegionBuilder;

  /// The lowered values of one region or side of a branch.
  struct Frame {
    llvm::MapVector<mlir::Value, mlir::Value> values;
    const Frame *parent = nullptr;
  };

  Tensors apply(llvm::StringRef name, llvm::ArrayRef<Tensor> inputs,
                llvm::ArrayRef<mlir::NamedAttribute> attributes, unsigned variadicResults);
  /// Lowers `op` and, after a branch on a rank, some that follow. Returns the next one.
  mlir::Operation *lowerFrom(mlir::Operation *op);
  /// Returns the lowered value of `operand`, or null if it is a constant or has not been lowered.
  mlir::Value lookUp(mlir::Value operand) const;
  void lowerNode(mlir::Operation *op);
  Results runKernel(mlir::Operation *op, mlir::ValueRange operands);
  mlir::Value finish(mlir::Value result, mlir::Type deduced);
  void bind(mlir::Value onnx, mlir::Value value);

  const Registry &registry;
  Frame outermost, *frame = &outermost;
  int nesting = 0;
  int64_t nodes = 0;
};

} // namespace nicolo
