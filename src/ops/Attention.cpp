// The standard's Attention and FlexAttention, and rotary embeddings.
#include "ops/AttentionHeads.h"
#include "ops/NodeOptions.h"
#include "ops/WideIntermediates.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

/// `x` as heads, which it may be already.
Tensor asHeads(const Tensor &x, std::optional<int64_t> heads, StringRef name) {
  if (x.rank() == 3) {
    x.graph().require(heads.has_value(), "inputs with three axes need ", name);
    return splitHeads(x, heads.value_or(0));
  }
  x.graph().require(x.rank() == 4, "an input must have three or four axes, not ", x);
  if (heads)
    x.graph().require(equal(x.dim(1), *heads), name, " is ", *heads, ", but the input is ", x);
  return x;
}

ElementType precisionOf(std::optional<int64_t> attribute) {
  return attribute ? elementTypeFromOnnx(*attribute) : ElementType::Undefined;
}

/// The mask as a bias for all keys. Those beyond its end are hidden.
Tensor maskAsBias(const Tensor &mask, const Dim &keys, ElementType type) {
  Tensor bias = mask.type() == ElementType::Bool ? where(mask, 0.0, -INFINITY) : mask;
  bias = cast(withRank(bias, 4), type);
  if (mask.rank() == 0)
    return bias;
  mask.graph().require(lessEqual(bias.dim(3), keys), "the mask ", mask, " is longer than the ",
                       keys, " keys");
  Tensor padded = pad(bias, Dims(4, 0), {0, 0, 0, keys - bias.dim(3)}, -INFINITY);
  return reshape(padded, join(bias.shape().drop_back(), keys));
}

/// `cos` and `sin` are [batch, tokens, pairs]. `heads` only counts if `x` has three axes.
Tensor rotated(const Tensor &x, const Dim &heads, const Tensor &cos, const Tensor &sin,
               int64_t rotatedFeatures, bool isInterleaved) {
  Graph &graph = x.graph();
  bool isMerged = x.rank() == 3;
  graph.require(isMerged ? less(0, heads) : x.rank() == 4, "the input ", x,
                " must have four axes, or three and num_heads");
  Tensor split = isMerged ? reshape(x, {x.dim(0), x.dim(1), heads, floorDiv(x.dim(2), heads)}) : x;
  Dim features = rotatedFeatures ? Dim(rotatedFeatures) : split.dim(3);
  graph.require(both(cos.rank() == 3, equal(2 * cos.dim(-1), features)), "cannot rotate ", features,
                " features by the angles ", cos);
  int64_t axis = isMerged ? 2 : 1;
  return reshape(rotateFeatures(split, unsqueeze(cos, axis), unsqueeze(sin, axis), isInterleaved),
                 x.shape());
}

} // namespace

Results attention(Builder &b, onnx::AttentionOp op) {
  Tensor given = b[op.getQ()], past = b[op.getPastKey()], lengths = b[op.getNonpadKvSeqlen()];
  requireSupported(bool(past) == bool(op.getPastValue()), "past_key and past_value go together");
  requireSupported(!past || !lengths, "nonpad_kv_seqlen cannot be combined with past_key");
  Tensor q = asHeads(given, op.getQNumHeads(), "q_num_heads");
  Tensor k = afterPast(past, asHeads(b[op.getK()], op.getKvNumHeads(), "kv_num_heads"));
  Tensor v =
      afterPast(b[op.getPastValue()], asHeads(b[op.getV()], op.getKvNumHeads(), "kv_num_heads"));
  int64_t before = op.getLeftWindowSize(), after = op.getRightWindowSize();
  requireSupported(before >= -1 && after >= -1, "a window size must be -1 or more");
  int64_t mode = op.getQkMatmulOutputMode();
  requireSupported(mode >= 0 && mode <= 3, "there is no qk_matmul_output_mode ", mode);

  Tensor keys = b.iota(k.dim(2), 3, 4), queries = b.iota(q.dim(2), 2, 4);
  if (past)
    queries = queries + past.dim(2);
  if (lengths) {
    b.requireShape(lengths, q.dim(0), "nonpad_kv_seqlen");
    lengths = unsqueeze(lengths, {1, 2, 3});
    queries = queries + (lengths - q.dim(2));
  }
  Tensor visible = withinWindow(queries, keys, before, op.getIsCausal() ? 0 : after);
  if (lengths)
    visible = visible ? visible & (keys < lengths) : keys < lengths;
  Tensor mask = b[op.getAttnMask()];
  Tensor bias = mask ? maskAsBias(mask, k.dim(2), arithmeticType(q.type())) : Tensor();
  Attended result = attend(b, q, k, v,
                           {.scale = op.getScale(),
                            .softcap = op.getSoftcap(),
                            .biases = {bias},
                            .visible = visible,
                            .precision = precisionOf(op.getSoftmaxPrecision())});

  // A query that sees no key gives zeros. Rows do not mix, so this can wait until after the
  // product.
  if (bias || lengths || before >= 0) {
    Tensor open = bias ? bias : b.scalar(0, ElementType::F32);
    Tensor isBlind =
        equal(reduce(Fn::Max, visible ? where(visible, open, -INFINITY) : open, 3), -INFINITY);
    for (Tensor *x : {&result.output, &result.weights})
      *x = where(expand(isBlind, x->shape()), 0, *x);
  }
  Tensor stages[] = {result.scaled, result.capped, result.masked, result.weights};
  return {given.rank() == 3 ? mergeHeads(result.output) : result.output, k, v, stages[mode]};
}

Results flexAttention(Builder &b, onnx::FlexAttentionOp op) {
  auto edit = [&](Region &graph) -> Scoring::Edit {
    if (graph.empty())
      return {};
    return [&b, &graph](const Tensor &x) {
      Results results = b.inlineGraph(graph, x.value());
      b.require(results.size() == 1 && isa<core::TensorType>(results[0].getType()),
                "score_mod and prob_mod must give one tensor");
      return b(results[0]);
    };
  };
  Tensor q = b[op.getQ()];
  Attended result = attend(b, q, b[op.getK()], b[op.getV()],
                           {.scale = op.getScale(),
                            .precision = precisionOf(op.getSoftmaxPrecision()),
                            .editScores = edit(op.getScoreMod()),
                            .editWeights = edit(op.getProbMod()),
                            .zeroesMaskedRows = !op.getScoreMod().empty()});
  return narrowImplicitly(result.output, q.type());
}

Results rotaryEmbedding(Builder &b, onnx::RotaryEmbeddingOp op) {
  Tensor positions = b[op.getPositionIds()];
  auto angles = [&](Value cache) { return positions ? anglesAt(b[cache], positions) : b[cache]; };
  return rotated(b[op.getX()], op.getNumHeads().value_or(0), angles(op.getCosCache()),
                 angles(op.getSinCache()), op.getRotaryEmbeddingDim(), op.getInterleaved());
}

Results microsoftRotaryEmbedding(Builder &b, onnx::MicrosoftRotaryEmbeddingOp op) {
  refuseIf(op.getIsPackedBatching() != 0, "is_packed_batching");
  refuseIf(op.getScale() != 1, "a scale other than 1");
  Tensor x = b[op.getInput()], positions = b[op.getPositionIds()], cos = b[op.getCosCache()];
  if (positions.rank() < 2) // the position of the first token
    positions = reshape(positions, {}) + b.iota(x.dim(-2), 1, 2);
  Dim heads = op.getNumHeads();
  if (heads == 0 && op.getRotaryEmbeddingDim() == 0) // the cache gives the size of a head
    heads = floorDiv(x.dim(-1), 2 * cos.dim(-1));
  return rotated(x, heads, anglesAt(cos, positions), anglesAt(b[op.getSinCache()], positions),
                 op.getRotaryEmbeddingDim(), op.getInterleaved());
}

} // namespace nicolo::ops
