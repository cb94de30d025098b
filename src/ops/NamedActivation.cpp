// The table of activation functions by name.
#include "ops/NamedActivation.h"

using namespace mlir;

namespace nicolo {
namespace {

using Parameters = NamedActivation::Parameters;

template <typename Op> Tensor standard(Builder &b, const Tensor &x, const Parameters &given) {
  // Such an operator has at most two attributes, and alpha sorts first.
  SmallVector<NamedAttribute> attributes;
  for (auto [name, value] : llvm::zip(Op::getAttributeNames(), std::array{given.alpha, given.beta}))
    if (value)
      attributes.emplace_back(name, mlir::Builder(b.context()).getF32FloatAttr(*value));
  return b.apply<Op>(x, attributes)[0];
}

Tensor affine(Builder &, const Tensor &x, const Parameters &given) {
  return x * given.alpha.value_or(1) + given.beta.value_or(0);
}

Tensor clip(Builder &, const Tensor &x, const Parameters &given) {
  return clamp(x, given.alpha.value_or(-INFINITY), given.beta.value_or(INFINITY));
}

/// alpha * f(beta * x)
template <typename Op> Tensor scaled(Builder &b, const Tensor &x, const Parameters &given) {
  return b.apply<Op>(x * given.beta.value_or(1))[0] * given.alpha.value_or(1);
}

struct Entry {
  StringLiteral name;
  int parameters;
  NamedActivation::Function function;
};

constexpr Entry entries[] = {
    {"Affine", 2, affine},
    {"Clip", 2, clip},
    {"Elu", 1, standard<onnx::EluOp>},
    {"HardSigmoid", 2, standard<onnx::HardSigmoidOp>},
    {"HardSwish", 0, standard<onnx::HardSwishOp>},
    {"LeakyRelu", 1, standard<onnx::LeakyReluOp>},
    {"ParametricSoftplus", 2, scaled<onnx::SoftplusOp>},
    {"Relu", 0, standard<onnx::ReluOp>},
    {"ScaledTanh", 2, scaled<onnx::TanhOp>},
    {"Selu", 2, standard<onnx::SeluOp>},
    {"Sigmoid", 0, standard<onnx::SigmoidOp>},
    {"Softplus", 0, standard<onnx::SoftplusOp>},
    {"Softsign", 0, standard<onnx::SoftsignOp>},
    {"Tanh", 0, standard<onnx::TanhOp>},
    {"ThresholdedRelu", 1, standard<onnx::ThresholdedReluOp>},
};

} // namespace

NamedActivation::NamedActivation(StringRef name, ArrayRef<float> &alphas, ArrayRef<float> &betas) {
  const Entry *entry =
      llvm::find_if(entries, [&](const Entry &e) { return name.equals_insensitive(e.name); });
  if (entry == std::end(entries))
    Graph::fail("the activation '", name, "' is not supported");
  function = entry->function;
  if (entry->parameters > 0 && !alphas.empty())
    given.alpha = alphas.consume_front();
  if (entry->parameters > 1 && !betas.empty())
    given.beta = betas.consume_front();
}

} // namespace nicolo
