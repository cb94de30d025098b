// The three tree operators, on either forest kernel.
#include "ops/Forest.h"
#include "ops/Scores.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {
namespace {

using Scorer = Tensor (*)(const Forest &, const Tensor &);

/// By rt::Aggregate's numbers.
constexpr StringLiteral aggregateNames[] = {"AVERAGE", "SUM", "MIN", "MAX"};

Tensor aggregateOf(Builder &b, const Forest &forest, Value input, Scorer scorer) {
  Tensor x = featureRows(b[input]);
  b.require(lessEqual(forest.features, x.dim(1)), "the trees read ", forest.features,
            " features, but the input is ", x);
  Tensor scores = scorer(forest, x.type() == F64 ? x : cast(x, F32));
  bool isAverage = forest.aggregate == rt::Aggregate::Average && !forest.roots.empty();
  return isAverage ? scores / forest.roots.size() : scores;
}

Tensor withBaseValues(Builder &b, Operation *op, const Tensor &scores) {
  List base = optionalList(b, op, {"base_values", "base_values_as_tensor"});
  if (!base)
    return scores;
  b.require(base.size() == 1 || scores.dim(1) == base.size(), "there are ", base.size(),
            " base values for ", scores.dim(1), " scores");
  return scores + cast(b.constant(base), F64);
}

Results ensemble(Builder &b, onnx::TreeEnsembleOp op, Scorer scorer) {
  int64_t transform = op.getPostTransform();
  requireSupported(transform >= 0 && transform < std::ssize(postTransforms),
                   "there is no post_transform ", transform);
  Tensor scores = aggregateOf(b, readForest(op), op.getX(), scorer);
  return postTransform(b, cast(scores, arithmeticType(b[op.getX()].type())),
                       postTransforms[transform]);
}

Results regressor(Builder &b, onnx::TreeEnsembleRegressorOp op, Scorer scorer) {
  const StringLiteral *name = llvm::find(aggregateNames, op.getAggregateFunction());
  requireSupported(name != std::end(aggregateNames), "there is no aggregate_function '",
                   op.getAggregateFunction(), "'");
  Forest forest =
      readForest(op, "target", op.getNTargets().value_or(1), rt::Aggregate(name - aggregateNames));
  Tensor scores = withBaseValues(b, op, aggregateOf(b, forest, op.getX(), scorer));
  return postTransform(b, cast(scores, F32), op.getPostTransform());
}

/// Converters store two classes as one score, under either class's number, and it is always that of
/// the second: a probability if no weight is negative and nothing turns it into one.
Results classifier(Builder &b, onnx::TreeEnsembleClassifierOp op, Scorer scorer) {
  List labels = classLabels(b, op);
  StringRef transform = op.getPostTransform();
  ArrayRef<int64_t> voted = op.getClassIds().value_or(ArrayRef<int64_t>());
  Forest forest = readForest(op, "class", labels.size(), rt::Aggregate::Sum);
  bool hasOneScore = labels.size() == 2 && !voted.empty() && llvm::all_equal(voted);
  if (hasOneScore) {
    forest.targets = 1;
    for (rt::Vote &vote : forest.votes)
      vote.target = 0;
  }
  Tensor scores = aggregateOf(b, forest, op.getX(), scorer);
  if (hasOneScore) {
    bool isProbability = (transform == "NONE" || transform == "PROBIT") &&
                         llvm::all_of(forest.votes, [](auto &vote) { return vote.weight >= 0; });
    scores = withBaseValues(b, op, expand(scores, {scores.dim(0), 2}));
    scores = scoresOfBoth(cast(slice(scores, 1, voted[0] != 0, 1), F32), isProbability);
  } else {
    scores = cast(withBaseValues(b, op, scores), F32);
  }
  return {bestLabels(b, labels, scores), postTransform(b, scores, transform)};
}

} // namespace

Tensor plainForestScores(const Forest &forest, const Tensor &x) {
  Graph &graph = x.graph();
  return graph.call("forest",
                    {cast(x, F64),
                     graph.constant<int32_t>(I32, Dim(forest.roots.size()), forest.roots),
                     constantBytes(graph, forest.branches), constantBytes(graph, forest.members),
                     constantBytes(graph, forest.firstVotes), constantBytes(graph, forest.votes),
                     graph.scalar(forest.targets), graph.scalar(int64_t(forest.aggregate))},
                    graph.tensorType(F64, {x.dim(0), forest.targets}))[0];
}

namespace ops {

Results treeEnsemble(Builder &b, onnx::TreeEnsembleOp op) {
  return ensemble(b, op, plainForestScores);
}
Results tunedTreeEnsemble(Builder &b, onnx::TreeEnsembleOp op) {
  return ensemble(b, op, tunedForestScores);
}
Results treeEnsembleRegressor(Builder &b, onnx::TreeEnsembleRegressorOp op) {
  return regressor(b, op, plainForestScores);
}
Results tunedTreeEnsembleRegressor(Builder &b, onnx::TreeEnsembleRegressorOp op) {
  return regressor(b, op, tunedForestScores);
}
Results treeEnsembleClassifier(Builder &b, onnx::TreeEnsembleClassifierOp op) {
  return classifier(b, op, plainForestScores);
}
Results tunedTreeEnsembleClassifier(Builder &b, onnx::TreeEnsembleClassifierOp op) {
  return classifier(b, op, tunedForestScores);
}

} // namespace ops
} // namespace nicolo
