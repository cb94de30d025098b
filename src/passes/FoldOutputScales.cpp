// Folds the division by a quantization's scale into the constants before it. A value within
// rounding of a tie may then be quantized one step away.
#include "core/Evaluate.h"
#include "core/Indexing.h"
#include "core/Quantized.h"
#include "passes/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {
namespace {

core::MapOp mapOf(Value value, Fn fn) {
  auto map = value.getDefiningOp<core::MapOp>();
  return map && map.getFn() == fn ? map : nullptr;
}

bool isRescaledSum(core::MapOp scaling) {
  core::MapOp conversion = mapOf(scaling.getInputs()[0], Fn::Cast);
  Value value = conversion ? conversion.getInputs()[0] : scaling.getResult();
  while (isView(value.getDefiningOp()) || mapOf(value, Fn::Sub))
    value = value.getDefiningOp()->getOperand(0);
  return value.getDefiningOp<core::ProductOp>() && elementOf(value) == I32;
}

/// `value` over `divisor`, if it is a rescaled integer sum or the sum of two dequantised tensors,
/// perhaps with a bias and bounds. Else null.
Tensor divided(Graph &graph, Value value, double divisor, Constants &constants) {
  auto hasConstant = [&](core::MapOp op) { return op && constants.contains(op.getInputs()[1]); };
  auto rebuilt = [&](core::MapOp op, const Tensor &first) {
    return first ? map(op.getFn(), {first, graph(op.getInputs()[1]) / divisor}) : Tensor();
  };
  auto term = [&](core::MapOp scaling) { return rebuilt(scaling, graph(scaling.getInputs()[0])); };
  SmallVector<core::MapOp> steps;
  for (Fn fn : {Fn::Min, Fn::Max, Fn::Add})
    if (core::MapOp step = mapOf(value, fn); hasConstant(step) && value.hasOneUse())
      value = steps.emplace_back(step).getInputs()[0];
  if (!value.hasOneUse())
    return {};

  Tensor result;
  auto isDequantized = [&](Value part) {
    return hasConstant(mapOf(part, Fn::Mul)) && Quantized::match(graph(part));
  };
  if (core::MapOp scaling = mapOf(value, Fn::Mul); hasConstant(scaling) && isRescaledSum(scaling))
    result = term(scaling);
  if (core::MapOp add = mapOf(value, Fn::Add);
      add && llvm::all_of(add.getInputs(), isDequantized)) {
    result = term(mapOf(add.getInputs()[0], Fn::Mul));
    result = result + term(mapOf(add.getInputs()[1], Fn::Mul));
  }
  for (core::MapOp step : llvm::reverse(steps))
    result = rebuilt(step, result);
  return result;
}

/// Whether `value` goes through the ops of quantizeSteps, and nowhere else.
bool isQuantizedNext(Value value) {
  for (Fn fn : {Fn::Select, Fn::Select, Fn::Add, Fn::Bitcast}) {
    auto users = llvm::filter_to_vector(value.getUsers(), [&](Operation *user) {
      auto map = dyn_cast<core::MapOp>(user);
      return fn != Fn::Select || !map || map.getFn() != Fn::Less || !map->hasOneUse();
    });
    auto next = users.size() == 1 ? dyn_cast<core::MapOp>(users[0]) : nullptr;
    if (!next || next.getFn() != fn)
      return false;
    value = next;
  }
  return true;
}

Tensor foldOutputScale(Graph &graph, Operation *op, Constants &constants) {
  auto division = dyn_cast<core::MapOp>(op);
  if (!division || division.getFn() != Fn::Div || elementOf(division) != F32)
    return {};
  double divisor = splatValue(division.getInputs()[1]).value_or(0);
  Value value = division.getInputs()[0];
  if (!std::isnormal(float(divisor)) || divisor < 0 || shapeOf(value) != shapeOf(division) ||
      !isQuantizedNext(division))
    return {};
  return divided(graph, value, divisor, constants);
}

} // namespace

void foldOutputScales(ModuleOp module) {
  Constants constants;
  rewriteOps(module,
             [&](Graph &graph, Operation *op) { return foldOutputScale(graph, op, constants); });
}

} // namespace nicolo
