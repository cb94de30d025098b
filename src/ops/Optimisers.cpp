// The update steps of ai.onnx.preview.training.
#include "ops/Builder.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

/// What an update of one tensor reads, all in one type.
struct Step {
  Tensor rate, count, x;
  Tensor gradient; ///< with that of the norm
  Tensors state;
};

/// Runs `update`, which gives the new tensor and state, on each tensor that the node lists.
template <typename Op>
Tensors updated(Builder &b, Op op, size_t states,
                llvm::function_ref<Tensors(const Step &)> update) {
  Tensors inputs = b[op.getInputs()], outputs(op->getNumResults());
  size_t count = inputs.size() / (states + 2);
  b.require(inputs.size() == count * (states + 2) && outputs.size() == count * (states + 1),
            "each tensor takes ", states + 2, " inputs and ", states + 1, " outputs");
  for (size_t own = 0; own < count; ++own) {
    Tensor x = inputs[own];
    auto scalar = [&](Value given) { return cast(reshape(b[given], {}), x.type()); };
    auto input = [&](size_t kind) { return cast(inputs[kind * count + own], x.type()); };
    Step step{scalar(op.getR()), scalar(op.getT()), x, x * op.getNormCoefficient() + input(1), {}};
    for (size_t kind = 0; kind < states; ++kind)
      step.state.push_back(input(kind + 2));
    for (auto [kind, result] : llvm::enumerate(update(step)))
      outputs[kind * count + own] = result;
  }
  return outputs;
}

} // namespace

Results adagrad(Builder &b, onnx::AdagradOp op) {
  return updated(b, op, 1, [&](const Step &s) -> Tensors {
    Tensor squares = s.state[0] + s.gradient * s.gradient;
    Tensor rate = s.rate / (1 + s.count * op.getDecayFactor());
    return {s.x - rate * s.gradient / (sqrt(squares) + op.getEpsilon()), squares};
  });
}

Results adam(Builder &b, onnx::AdamOp op) {
  double alpha = op.getAlpha(), beta = op.getBeta();
  return updated(b, op, 2, [&](const Step &s) -> Tensors {
    Tensor velocity = alpha * s.state[0] + (1 - alpha) * s.gradient;
    Tensor squares = beta * s.state[1] + (1 - beta) * (s.gradient * s.gradient);
    Tensor correction = sqrt(1 - pow(beta, s.count)) / (1 - pow(alpha, s.count));
    Tensor rate = s.rate * where(s.count > 0, correction, 1);
    Tensor moved = s.x - rate * (velocity / (sqrt(squares) + op.getEpsilon()));
    return {moved * (1.0 - op.getNormCoefficientPost()), velocity, squares};
  });
}

Results momentum(Builder &b, onnx::MomentumOp op) {
  bool looksAhead = op.getMode() == "nesterov";
  requireSupported(looksAhead || op.getMode() == "standard", "there is no mode '", op.getMode(),
                   "'");
  return updated(b, op, 1, [&](const Step &s) -> Tensors {
    Tensor velocity =
        op.getAlpha() * s.state[0] + where(s.count > 0, s.gradient * op.getBeta(), s.gradient);
    return {s.x - s.rate * (looksAhead ? s.gradient + op.getAlpha() * velocity : velocity),
            velocity};
  });
}

} // namespace nicolo::ops
