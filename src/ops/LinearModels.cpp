// Linear models and support vector machines.
#include "ops/Scores.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {
namespace {

template <typename Op> Tensor inputOf(Builder &b, Op op) {
  return cast(featureRows(b[op.getX()]), F32);
}

/// An attribute that holds `count` vectors, each with an element for each feature of `x`.
Tensor vectorsFor(Builder &b, Operation *op, StringRef name, int64_t count, const Tensor &x) {
  List list = requiredList(b, op, name);
  b.require(count > 0 && list.size() % count == 0, name, " must hold ", count, " vectors");
  b.require(equal(x.dim(1), list.size() / count), "the model has ", list.size() / count,
            " features, but the input is ", x);
  return reshape(b.constant(list), {count, list.size() / count});
}

Tensor listOfSize(Builder &b, Operation *op, StringRef name, int64_t size) {
  Tensor list = b.constant(requiredList(b, op, name));
  b.requireShape(list, Dim(size), name);
  return list;
}

Tensor dotProducts(Builder &b, const Tensor &x, const Tensor &vectors) {
  return b.matmul(x, transpose(vectors, {1, 0}));
}

Tensor linearScores(Builder &b, Operation *op, const Tensor &x, int64_t count) {
  Tensor scores = dotProducts(b, x, vectorsFor(b, op, "coefficients", count, x));
  return optionalList(b, op, {"intercepts"}) ? scores + listOfSize(b, op, "intercepts", count)
                                             : scores;
}

/// The kernel function of each row and each of `count` support vectors.
template <typename Op> Tensor similarities(Builder &b, Op op, const Tensor &x, int64_t count) {
  Tensor vectors = vectorsFor(b, op, "support_vectors", count, x);
  SmallVector<float> parameters(op.getKernelParams().value_or(ArrayRef<float>()));
  parameters.resize(3);
  float gamma = parameters[0], offset = parameters[1], degree = parameters[2];
  StringRef kernel = op.getKernelType();
  if (kernel == "RBF") {
    // Expanding the square into products would cancel badly near a support vector.
    Tensor difference = unsqueeze(x, 2) - transpose(vectors, {1, 0});
    return exp(squeeze(sum(difference * difference, 1), 1) * -gamma);
  }
  Tensor products = dotProducts(b, x, vectors);
  if (kernel == "POLY")
    return pow(products * gamma + offset, degree);
  if (kernel == "SIGMOID")
    return tanh(products * gamma + offset);
  requireSupported(kernel == "LINEAR", "there is no kernel_type '", kernel, "'");
  return products;
}

/// The scores of a machine that has coefficients but no support vectors.
Tensor primalScores(Builder &b, Operation *op, const Tensor &x, int64_t count) {
  return linearScores(b, op, x, count) + slice(b.constant(requiredList(b, op, {"rho"})), 0, 0, 1);
}

/// The scores of two classes from that of the second. The specification does not describe this
/// form. As in ONNX Runtime, they are 1 - score and score under SOFTMAX and SOFTMAX_ZERO, and under
/// NONE too if `isProbability`.
Tensor transformBinaryScore(Builder &b, const Tensor &score, StringRef transform,
                            bool isProbability) {
  if (transform == "SOFTMAX" || transform == "SOFTMAX_ZERO")
    return scoresOfBoth(score, true);
  return postTransform(
      b, scoresOfBoth(score, transform == "PROBIT" || (transform == "NONE" && isProbability)),
      transform);
}

} // namespace

namespace ops {

Results linearRegressor(Builder &b, onnx::LinearRegressorOp op) {
  return postTransform(b, linearScores(b, op, inputOf(b, op), op.getTargets()),
                       op.getPostTransform());
}

Results linearClassifier(Builder &b, onnx::LinearClassifierOp op) {
  Tensor x = inputOf(b, op);
  List intercepts = optionalList(b, op, {"intercepts"});
  if (intercepts && intercepts.size() == 1 &&
      !optionalList(b, op, {"classlabels_strings", "classlabels_ints"})) {
    // ONNX Runtime takes the labels to be 0 and 1, and returns the one score.
    Tensor score = linearScores(b, op, x, 1);
    return {nicolo::cast(nicolo::squeeze(score, 1) > 0, I64),
            postTransform(b, score, op.getPostTransform())};
  }
  List labels = classLabels(b, op);
  int64_t count = intercepts                                ? intercepts.size()
                  : x.dim(1) == op.getCoefficients().size() ? 1
                                                            : labels.size();
  Tensor scores = linearScores(b, op, x, count);
  if (count == 1 && labels.size() == 2)
    return {bestLabels(b, labels, scoresOfBoth(scores, false)),
            transformBinaryScore(b, scores, op.getPostTransform(), /*isProbability=*/true)};
  return {bestLabels(b, labels, scores), postTransform(b, scores, op.getPostTransform())};
}

Results svmRegressor(Builder &b, onnx::SVMRegressorOp op) {
  Tensor x = inputOf(b, op), scores;
  if (int64_t count = op.getNSupports(); count == 0) {
    scores = primalScores(b, op, x, 1);
  } else {
    Tensor weights = withRank(listOfSize(b, op, "coefficients", count), 2);
    scores = dotProducts(b, similarities(b, op, x, count), weights) + listOfSize(b, op, "rho", 1);
  }
  return op.getOneClass() ? where(scores > 0, 1.0, -1.0)
                          : postTransform(b, scores, op.getPostTransform());
}

/// Each pair of classes has a machine, which votes for the first of them if its score is positive.
Results svmClassifier(Builder &b, onnx::SVMClassifierOp op) {
  Tensor x = inputOf(b, op);
  List labels = classLabels(b, op);
  int64_t classes = labels.size(), pairs = classes * (classes - 1) / 2;
  SmallVector<int64_t> classOf, firsts, seconds;
  int64_t stored = op.getSupportVectors() ? std::ssize(*op.getSupportVectors()) : 0;
  for (auto [number, count] :
       llvm::enumerate(op.getVectorsPerClass().value_or(ArrayRef<int64_t>()))) {
    requireSupported(int64_t(number) < classes && count >= 0 &&
                         count <= stored - std::ssize(classOf),
                     "vectors_per_class does not fit the labels and the support vectors");
    classOf.append(count, int64_t(number));
  }
  if (classOf.empty()) {
    Tensor scores = primalScores(b, op, x, classes);
    return {bestLabels(b, labels, scores), postTransform(b, scores, op.getPostTransform())};
  }

  int64_t count = std::ssize(classOf);
  Tensor rho = listOfSize(b, op, "rho", pairs);
  Tensor coefficients = listOfSize(b, op, "coefficients", (classes - 1) * count);
  for (int64_t first : llvm::seq(classes))
    for (int64_t second : llvm::seq(first + 1, classes)) {
      firsts.push_back(first);
      seconds.push_back(second);
    }
  Tensor first = b.vector(ArrayRef(firsts)), second = b.vector(ArrayRef(seconds));
  Tensor owners = b.vector(ArrayRef(classOf));
  // A support vector has a coefficient against each class but its own.
  Tensor weights = b.compute({count, pairs}, [&](const Dims &index) {
    Tensor own = owners.at(Dims{index[0]}), i = first.at(Dims{index[1]}),
           j = second.at(Dims{index[1]});
    Tensor row = where(equal(own, i), j - 1, where(equal(own, j), i, -1));
    return coefficients.atOr({row * count + index[0]}, 0);
  });
  Tensor scores = b.matmul(similarities(b, op, x, count), weights) + rho;
  Tensor winners = unsqueeze(where(scores > 0, first, second), 1);
  Tensor votes = squeeze(sum(nicolo::cast(equal(winners, b.iota(classes, 1, 3)), I32), 2), 2);

  if (optionalList(b, op, {"prob_a"})) {
    Tensor odds = scores * listOfSize(b, op, "prob_a", pairs) + listOfSize(b, op, "prob_b", pairs);
    scores = b.call("couple_pairs", {clamp(sigmoid(-odds), 1e-7, 1 - 1e-7), b.scalar(classes)},
                    b.tensorType(F64, {x.dim(0), classes}))[0];
  } else if (classes == 2) {
    return {bestLabels(b, labels, votes),
            transformBinaryScore(b, scores, op.getPostTransform(), /*isProbability=*/false)};
  }
  return {bestLabels(b, labels, votes),
          postTransform(b, nicolo::cast(scores, F32), op.getPostTransform())};
}

} // namespace ops
} // namespace nicolo
