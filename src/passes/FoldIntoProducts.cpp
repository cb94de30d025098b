// Folds padding and scales into convolutions and matmuls.
#include "core/Evaluate.h"
#include "core/Indexing.h"
#include "core/Quantized.h"
#include "core/Windows.h"
#include "passes/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"
#include "passes/RoundingObservers.h"

using namespace mlir;

namespace nicolo {
namespace {

/// A convolution reads zeros wherever its input ends, so padding only moves its origin.
void foldPad(Graph &graph, core::ConvOp conv) {
  // At the start of a network, the pad comes before the change of layout.
  auto turn = conv.getInput().getDefiningOp<core::TransposeOp>();
  Axes order = turn ? Axes(turn.getOrder()) : llvm::to_vector(llvm::seq(conv.getType().getRank()));
  auto pad = (turn ? turn.getInput() : conv.getInput()).getDefiningOp<core::PadOp>();
  if (!pad || splatValue(pad.getFill()) != 0.0)
    return;
  Dims inner = permute(shapeOf(pad.getInput()), order), outer = permute(shapeOf(pad), order);
  Dims before(conv.getBefore());
  for (auto [axis, amount] : llvm::enumerate(permute(pad.getBefore(), order))) {
    Dim after = outer[axis] - inner[axis] - amount;
    bool isSpatial = axis > 0 && axis + 1 < inner.size();
    if (isSpatial ? amount.range().low < 0 || after.range().low < 0 : amount != 0 || after != 0)
      return;
    if (isSpatial)
      before[axis - 1] += amount;
  }
  conv.getInputMutable().assign(transpose(graph(pad.getInput()), order).value());
  conv.setBeforeAttr(graph.attribute(before));
}

/// A map of one value, which has no other use, with a constant for each of its last positions.
struct ChannelStep {
  Fn fn;
  Value input, constant;
};

std::optional<ChannelStep> matchStep(Value value, Constants &constants) {
  auto map = value.getDefiningOp<core::MapOp>();
  if (!map || (map.getFn() != Fn::Add && map.getFn() != Fn::Mul))
    return std::nullopt;
  for (int side : {0, 1}) {
    Value input = map.getInputs()[side], constant = map.getInputs()[1 - side];
    ArrayRef<Dim> shape = shapeOf(constant);
    if (input.hasOneUse() && input.getType() == value.getType() && constants.contains(constant) &&
        (shape.empty() || product(shape.drop_back()) == 1))
      return ChannelStep{map.getFn(), input, constant};
  }
  return std::nullopt;
}

/// A copy of the convolution or matmul with its weights scaled.
Tensor scaled(Graph &graph, Operation *product, Value scale) {
  Value weights = (graph(product->getOperand(1)) * flatten(graph(scale))).value();
  Operation *copy = product->clone();
  copy->setOperand(1, weights);
  graph.scope.point.getBlock()->getOperations().insert(graph.scope.point.getPoint(), copy);
  return graph(copy->getResult(0));
}

/// Whether each element of `constant` is known, and is 0 or has a magnitude in [low, high].
bool hasMagnitudesWithin(Value constant, double low, double high) {
  return llvm::all_of(evaluateAll(constant), [&](const std::optional<Known> &element) {
    double magnitude = element ? std::abs(element->real) : INFINITY;
    return magnitude == 0 || (low <= magnitude && magnitude <= high);
  });
}

Tensor foldScale(Graph &graph, Operation *op, Constants &constants,
                 const RoundingObservers &observers) {
  std::optional<ChannelStep> step = matchStep(op->getResult(0), constants);
  if (!step || step->fn != Fn::Mul || observers.isObserved(op->getResult(0)))
    return {};
  std::optional<ChannelStep> bias = matchStep(step->input, constants);
  if (bias && bias->fn != Fn::Add)
    return {};
  Operation *product = (bias ? bias->input : step->input).getDefiningOp();
  if (!isa_and_nonnull<core::ConvOp, core::MatMulOp>(product))
    return {};

  // Weights that are shared would be stored twice, and narrow ones would have to grow. A single
  // scale is free in the epilogue.
  Value weights = product->getOperand(1);
  if (!constants.contains(weights) || !weights.hasOneUse() ||
      elementOf(weights) != ElementType::F32 || typeOf(step->constant).getStaticSize() == 1)
    return {};
  // An extreme scale would make the weights overflow or underflow, and adding a large bias is a
  // way to round.
  if (!hasMagnitudesWithin(step->constant, 0x1p-32, 0x1p16) ||
      (bias && !hasMagnitudesWithin(bias->constant, 0, 0x1p12)))
    return {};
  Tensor result = scaled(graph, product, step->constant);
  return bias ? result + graph(bias->constant) * graph(step->constant) : result;
}

/// Scaling a sum of products by a reciprocal is within the rounding of the sum, and far cheaper.
Tensor multiplyInstead(Graph &graph, Operation *op, const RoundingObservers &observers) {
  auto map = dyn_cast<core::MapOp>(op);
  if (!map || map.getFn() != Fn::Div || elementOf(map) != ElementType::F32 ||
      shapeOf(map) != shapeOf(map.getInputs()[0]) ||
      !stripAliases(map.getInputs()[0]).getDefiningOp<core::MatMulOp>())
    return {};
  std::optional<double> divisor = splatValue(map.getInputs()[1]);
  if (!divisor || !std::isnormal(float(*divisor)) || !std::isnormal(float(1 / *divisor)))
    return {};
  bool isExact = std::abs(*divisor) == std::exp2(std::logb(*divisor));
  if (!isExact && observers.isObserved(map))
    return {};
  return graph(map.getInputs()[0]) * (1 / *divisor);
}

/// A product of weights in its plain form, which is computed when compiling.
Tensor multiplyWeights(Graph &graph, Operation *op, Constants &constants) {
  auto matmul = dyn_cast<core::MatMulOp>(op);
  if (!matmul || elementOf(matmul) != ElementType::F32 || BlockLayout::of(matmul) ||
      !constants.contains(matmul.getLhs()) || !constants.contains(matmul.getRhs()))
    return {};
  Tensor lhs = graph(matmul.getLhs()), rhs = graph(matmul.getRhs());
  Tensor plain =
      contract(lhs, unsqueeze(rhs, llvm::to_vector(llvm::seq(rhs.rank() - 2, lhs.rank() - 2))));
  return constants.contains(plain.value()) ? plain : Tensor();
}

} // namespace

void foldIntoProducts(ModuleOp module) {
  Constants constants;
  RoundingObservers observers(module);
  rewriteOps(module, [&](Graph &graph, Operation *op) {
    if (auto conv = dyn_cast<core::ConvOp>(op))
      foldPad(graph, conv);
    if (Tensor folded = multiplyWeights(graph, op, constants))
      return folded;
    Tensor product = multiplyInstead(graph, op, observers);
    return product ? product : foldScale(graph, op, constants, observers);
  });
}

} // namespace nicolo
