// Turns a predictor's raw scores into its outputs.
#include "ops/Scores.h"

#include <numbers>

using namespace mlir;

namespace nicolo {
namespace {

/// The quantile of the normal distribution, through Winitzki's approximation of the inverse error
/// function, with which ONNX's reference and ONNX Runtime define it.
Tensor probit(const Tensor &p) {
  constexpr double a = 0.147;
  Tensor x = 2 * p - 1, logarithm = log((1 - x) * (1 + x));
  Tensor v = 2 / (std::numbers::pi * a) + 0.5 * logarithm;
  Tensor magnitude = sqrt(2 * (sqrt(v * v - logarithm / a) - v));
  return where(x < 0, -magnitude, magnitude);
}

} // namespace

Tensor featureRows(const Tensor &x) {
  x.graph().require(x.rank() == 1 || x.rank() == 2, "the input must have shape [N,F] or [F], not ",
                    x);
  return withRank(x, 2);
}

Tensor postTransform(Builder &b, const Tensor &scores, StringRef name) {
  requireSupported(llvm::is_contained(postTransforms, name), "there is no post_transform '", name,
                   "'");
  if (name == "LOGISTIC")
    return sigmoid(scores);
  if (name == "PROBIT")
    return probit(scores);
  if (name == "SOFTMAX")
    return b.apply<onnx::SoftmaxOp>({scores})[0];
  if (name == "NONE")
    return scores;
  Tensor isZero = abs(scores) <= 1e-7;
  return where(isZero, 0, b.apply<onnx::SoftmaxOp>({where(isZero, -HUGE_VAL, scores)})[0]);
}

Tensor scoresOfBoth(const Tensor &second, bool isProbability) {
  return where(second.graph().iota(2) > 0, second, isProbability ? 1 - second : -second);
}

List classLabels(Builder &b, Operation *op) {
  bool isTree = isa<onnx::TreeEnsembleClassifierOp>(op);
  return requiredList(b, op,
                      {"classlabels_strings", isTree ? "classlabels_int64s" : "classlabels_ints"});
}

Tensor bestLabels(Builder &b, List labels, const Tensor &scores) {
  b.require(equal(scores.dim(1), labels.size()), "there are ", labels.size(), " labels for ",
            scores.dim(1), " classes");
  NamedAttribute axis("axis", mlir::Builder(b.context()).getI64IntegerAttr(1));
  return pick(labels, squeeze(b.apply<onnx::ArgMaxOp>({scores}, axis)[0], 1));
}

} // namespace nicolo
