// The state and the steps behind Builder's branches, loops and open ranks.
#pragma once

#include "core/ShapeError.h"
#include "ops/Builder.h"

namespace nicolo {

/// An Error whose message already names its node.
class NodeError : public Error {
public:
  NodeError(const llvm::Twine &message, bool isShapeError)
      : Error(message), isShapeError(isShapeError) {}

  bool isShapeError;
};

/// In a handler of Error, returns the exception with the name of the node at `location`.
NodeError describeCurrentError(mlir::Location location);

/// One of the ranks that a boxed tensor may have. Its unknown dimensions get symbols on unboxing.
struct RankAlternative {
  Dim condition;
  core::TensorType type;
};
using RankAlternatives = llvm::SmallVector<RankAlternative, 2>;

/// What is known of a boxed tensor whose rank is open.
struct OpenTensor {
  /// At most one for each rank, with conditions that exclude each other.
  RankAlternatives alternatives;
  /// The condition that one of the alternatives holds.
  Dim isCovered = 1;
  /// A tensor with the same elements, if there is one, which saves the detour through the heap.
  mlir::Value source{};
};

/// The tensor type in a box, or null for any other type.
core::TensorType getBoxedType(mlir::Type type);
mlir::Type getUnrankedBoxType(Graph &graph, ElementType type);
/// The tensor type in a tensor, box, sequence or optional, or null for a map.
core::TensorType getInnerTensorType(mlir::Type type);
mlir::Type replaceInnerTensorType(mlir::Type type, core::TensorType tensor);
/// Whether `type` is the element type of Builder::emptySequenceType.
bool isEmptySequenceMark(core::TensorType type);
bool usesSymbolsFrom(const Dim &dim, int64_t firstSymbol);
/// Makes each dimension unknown that uses a symbol from `firstSymbol` on, which a region defined.
mlir::Type eraseSymbolsFrom(mlir::Type type, int64_t firstSymbol);
/// Puts a plain value into an optional if `joinedType`, which covers all paths, is one.
mlir::Value convertToJoinedType(Graph &graph, mlir::Value value, mlir::Type joinedType);

class RegionBuilder {
public:
  /// A tensor of which nothing is known is tried at each rank up to this.
  static constexpr int64_t maxOpenRank = 6;

  explicit RegionBuilder(Builder &builder) : builder(builder) {}

  //===--- OpenRanks.cpp ---===//

  /// Records the alternatives of `box`, and returns `box`, or its tensor if there is only one.
  mlir::Value defineOpenTensor(mlir::Value box, OpenTensor open);
  /// The same for a tensor of one of `types`, which its rank selects at run time.
  mlir::Value defineByRank(mlir::Value box, llvm::ArrayRef<core::TensorType> types,
                           bool isExhaustive = true);
  /// Returns the results of `body` for a tensor, or for whichever rank an open tensor has.
  Results forEachRank(mlir::Value value, llvm::function_ref<Results(const Tensor &)> body);

  //===--- Dispatch.cpp ---===//

  /// Lowers `op`, once for each rank or list length that it needs to know, and with it some of the
  /// nodes that follow. Returns the first node that is not lowered.
  mlir::Operation *lowerWithDispatch(mlir::Operation *op);

  //===--- Branches.cpp ---===//

  Results buildBranch(const Dim &condition, llvm::function_ref<Results()> then,
                      llvm::function_ref<Results()> otherwise);
  /// Lowers `op` and the nodes after it on trial, where `condition` holds. Returns their error if
  /// they certainly fail: the caller may then exclude that case with a check, and keep its shapes
  /// simple. `assumeConsequences` adds the facts that Graph::assume does not derive.
  std::optional<std::string> findFailure(mlir::Operation *op, const Dim &condition,
                                         llvm::function_ref<void()> assumeConsequences = {});

  //===--- Loops.cpp ---===//

  using LoopBody = llvm::function_ref<Builder::Step(const Dim &, const Results &)>;
  Results buildLoop(const Dim &count, const Results &initial, LoopBody body);

  /// Dispatch and loop typing lower nodes more than once, but never this many.
  int64_t nodeLimit = 4'000'000;

private:
  /// One side of a branch, or the body of a loop, while it is detached from the graph.
  struct Side {
    Dim condition;
    std::unique_ptr<mlir::Region> region;
    Graph::Scope scope;
    Builder::Frame frame;
    int64_t firstLocalSymbol;
    Results results{};
    mlir::Operation *next = nullptr; ///< the first node that a dispatch has not lowered here
    std::optional<std::string> failure{};
  };
  using Sides = std::vector<Side>;

  /// The widenings that the loops within one outermost loop have needed so far.
  struct LoopNestState {
    int64_t firstLocalSymbol;
    /// By a loop's location, its ordinal among those at that location, and its initial types.
    llvm::DenseMap<std::tuple<mlir::Attribute, int, mlir::Type>, llvm::SmallVector<mlir::Type>>
        widenedTypes{};
    llvm::DenseMap<mlir::Attribute, int> loopCounts{};
    bool hasWidened = false;
  };

  struct DispatchState {
    mlir::Operation *op = nullptr; ///< the node of the innermost dispatch
    int64_t opSideCount = 0;       ///< the sides for that node, nested ones included
    int64_t totalSideCount = 0;
    int64_t copyCount = 1; ///< the product of the side counts of the enclosing dispatches
  };

  Side openSide(const Dim &condition);
  /// Runs `body` in the side's scope. A ShapeError becomes the side's failure.
  void runInSide(Side &side, llvm::function_ref<void()> body);
  /// Removes each failed side in favor of a check, and throws if none remains. Returns the merged
  /// results of the others.
  Results closeSides(Sides &sides);
  /// Moves the ops and facts of the only side that remains into the enclosing block.
  void inlineSide(Side &side);
  /// Emits a chain of core.if, and returns the merged results of the sides.
  Results mergeSides(Sides &sides);
  mlir::ValueRange buildIfChain(llvm::MutableArrayRef<Side> sides, mlir::TypeRange types);

  /// Returns the alternatives of a tensor or open tensor that the present facts leave possible.
  OpenTensor getOpenTensor(mlir::Value value);
  /// The same without the symbols from `firstSymbol` on. A condition that uses one is unknown.
  OpenTensor exportOpenTensor(mlir::Value value, int64_t firstSymbol);
  void requireCovered(const OpenTensor &open);
  Tensor unboxAs(mlir::Value box, core::TensorType type);
  /// Returns the tensor in an open tensor if only one rank is possible, and else `value`.
  mlir::Value unboxIfDecided(mlir::Value value);
  mlir::Value mergeOpenTensors(mlir::Value box, llvm::ArrayRef<Side> sides,
                               llvm::ArrayRef<OpenTensor> tensors);

  /// Returns the operands of `op` whose rank it needs, and which are open.
  llvm::SmallVector<mlir::Value> findOpenOperands(mlir::Operation *op);
  void unifyOperandRanks(mlir::Operation *op);
  void lowerBroadcastAtMaxRank(mlir::Operation *op);
  Sides openRankSides(mlir::Value operand);
  Sides openExtentSides(mlir::Operation *op, const DynamicExtentError &error);
  mlir::Operation *lowerInSides(mlir::Operation *op, Sides sides);

  /// Lowers the body once. The results are valid only if no type in the nest has widened.
  Results buildLoopOnce(const Dim &count, llvm::ArrayRef<mlir::Value> initial,
                        llvm::SmallVectorImpl<mlir::Type> &types, LoopBody body);
  Results buildNestedLoop(const Dim &count, llvm::ArrayRef<mlir::Value> initial, LoopBody body);
  mlir::Value stackScanOutput(mlir::Value sequence, const OpenTensor &element, const Dim &count);

  Builder &builder;
  llvm::DenseMap<mlir::Value, OpenTensor> openTensors;
  LoopNestState *loopNest = nullptr;
  DispatchState dispatch;
  bool isInTrial = false;
  int64_t trialNodeCount = 0;
  DimMap<bool> inconclusiveTrials; ///< by their conditions
};

} // namespace nicolo
