// Layers that carry a state of fixed size from one run to the next, in place of a cache of keys.
#include "ops/AttentionHeads.h"

using namespace mlir;

namespace nicolo::ops {

Results linearAttention(Builder &b, onnx::LinearAttentionOp op) {
  StringRef rule = op.getUpdateRule();
  requireSupported(llvm::is_contained({"linear", "gated", "delta", "gated_delta"}, rule),
                   "there is no update_rule '", rule, "'");
  Tensor decay = b[op.getDecay()], rate = b[op.getBeta()], past = b[op.getPastState()];
  requireSupported(bool(decay) == rule.starts_with("gated"), "update_rule '", rule,
                   decay ? "' takes no decay" : "' needs decay");
  requireSupported(bool(rate) == rule.ends_with("delta"), "update_rule '", rule,
                   rate ? "' takes no beta" : "' needs beta");

  int64_t keyHeads = op.getKvNumHeads(), heads = op.getVNumHeads() ? op.getVNumHeads() : keyHeads;
  Tensor q = splitHeads(b[op.getQuery()], op.getQNumHeads());
  Tensor k = splitHeads(b[op.getKey()], keyHeads), v = splitHeads(b[op.getValue()], heads);
  requireSupported(op.getQNumHeads() % keyHeads == 0,
                   "q_num_heads must be a multiple of kv_num_heads");
  requireSupported(!op.getVNumHeads() || (op.getQNumHeads() == keyHeads && heads % keyHeads == 0),
                   "with v_num_heads, q_num_heads must equal kv_num_heads, and divide it");
  if (heads != keyHeads)
    for (Tensor *x : {&q, &k})
      *x = b.compute({x->dim(0), heads, x->dim(2), x->dim(3)}, [&](Dims index) {
        index[1] = floorDiv(index[1], heads / keyHeads);
        return x->at(index);
      });
  Dim batch = q.dim(0), tokens = q.dim(2), group = op.getQNumHeads() / keyHeads;
  b.requireShape(k, {batch, heads, tokens, q.dim(3)}, "the keys");
  b.requireShape(v, {batch, heads, tokens, v.dim(3)}, "the values");
  if (decay)
    decay = expand(exp(splitHeads(decay, heads)), k.shape());
  if (rate)
    rate = splitHeads(expand(rate, {batch, tokens, heads}), heads);
  Dims shape{batch, heads, k.dim(3), v.dim(3)};
  if (past)
    b.requireShape(past, shape, "past_state");

  Tensor first = past ? widen(past) : b.full(shape, 0, ElementType::F32);
  Results last = b.loop(tokens, first, [&](const Dim &token, const Results &carried) {
    auto row = [&](const Tensor &x) { return slice(x, 2, token, 1); };
    auto column = [&](const Tensor &x) { return moveAxis(row(x), 2, 3); };
    // The state is read once, so packing it for b.matmul would cost more than the product.
    Tensor state = decay ? b(carried[0]) * column(decay) : b(carried[0]);
    Tensor written = rate ? row(rate) * (row(v) - contract(row(k), state)) : row(v);
    state = state + column(k) * written;
    Tensor read = contract(reshape(row(q), {batch, heads, group, k.dim(3)}), state);
    Builder::Step step{state, {reshape(read, {batch, group * heads * v.dim(3)})}};
    if (isWanted(op.getStates()))
      step.gathered.add(state);
    return step;
  });
  ElementType type = (past ? past : q).type();
  return {scaleScores(moveAxis(b(last[1]), 0, 1), unlessZero(op.getScale()), k.dim(3)),
          cast(b(last[0]), type),
          last.size() > 2 ? cast(moveAxis(b(last[2]), 0, 1), type) : Tensor()};
}

Results causalConvWithState(Builder &b, onnx::CausalConvWithStateOp op) {
  Tensor x = b[op.getInput()], filter = b[op.getWeight()], past = b[op.getPastState()];
  StringRef activation = op.getActivation();
  requireSupported(llvm::is_contained({"none", "silu", "swish"}, activation),
                   "there is no activation '", activation, "'");
  b.require(x.rank() == 3, "the input must have three axes, not ", x);
  b.requireShape(filter, {x.dim(1), 1, filter.dim(-1)}, "the weight");
  requireSupported(op.getDilation() > 0, "dilation must be positive");
  Dim dilation = b.extent(op.getDilation());
  Dim taps = filter.dim(2), kept = b.extent((taps - 1) * dilation), length = x.dim(2);
  if (past)
    b.requireShape(past, {x.dim(0), x.dim(1), kept}, "past_state");
  Tensor padded = past ? concat({past, x}, 2) : pad(x, {0, 0, kept}, {0, 0, 0}, 0);

  // Conv would move the channels last, and here time is the contiguous axis.
  Tensor terms = b.compute({x.dim(0), x.dim(1), taps, length}, [&](const Dims &index) {
    return padded.at(Dims{index[0], index[1], index[2] * dilation + index[3]}) *
           filter.at(Dims{index[1], 0, index[2]});
  });
  Tensor result = squeeze(sum(terms, 2), 2);
  if (Tensor bias = b[op.getBias()]) {
    b.requireShape(bias, x.dim(1), "the bias");
    result = result + unsqueeze(bias, 1);
  }
  return {activation == "none" ? result : result * sigmoid(result), slice(padded, 2, length, kept)};
}

} // namespace nicolo::ops
