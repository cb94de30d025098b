// The attention operators of com.microsoft.
#include "core/Caches.h"
#include "ops/AttentionHeads.h"
#include "ops/NodeOptions.h"
#include "ops/SequenceLengths.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

/// Whether each key is no padding, from any form of mask.
Tensor unpadded(Builder &b, const Tensor &mask, const Dim &batch, const Dim &keys) {
  refuseIf(mask.rank() == 4, "a mask with four axes");
  if (mask.rank() > 1)
    return (mask.rank() == 2 ? unsqueeze(mask, {1, 2}) : unsqueeze(mask, 1)) > 0;
  // The ends of the sequences, and perhaps their starts. The longest form adds running totals.
  Dim size = mask.dim(0), hasStarts = equal(size, 2 * batch);
  b.require(either(hasStarts, either(equal(size, batch), equal(size, 3 * batch + 2))), "the mask ",
            mask, " does not fit a batch of ", batch);
  return b.compute({batch, 1, 1, keys}, [&](const Dims &index) {
    Tensor start = mask.atOr(Dims{select(hasStarts, batch + index[0], -1)}, 0);
    return (start <= index[3]) & (index[3] < mask.at(Dims{index[0]}));
  });
}

/// The last keys and values are new, and `earlier` ones come from the past.
template <typename Op>
Attended attendPadded(Builder &b, Op op, const Tensor &q, const Tensor &k, const Tensor &v,
                      const Dim &earlier, const Tensor &mask, const Tensor &bias) {
  Scoring scoring{.scale = unlessZero(op.getScale()), .biases = {bias}};
  scoring.zeroesMaskedRows = bias || (mask && std::isinf(op.getMaskFilterValue()));
  if (mask)
    scoring.biases.push_back(
        where(unpadded(b, mask, q.dim(0), k.dim(2)), 0.0, op.getMaskFilterValue()));
  if (op.getUnidirectional()) {
    Dim first = select(equal(q.dim(2), 1), k.dim(2), earlier); // a lone query sees every key
    scoring.visible = withinWindow(b.iota(q.dim(2), 2, 4) + first, b.iota(k.dim(2)), -1, 0);
  }
  return attend(b, q, k, v, scoring);
}

/// Cuts the last axis into queries, keys and values.
Tensors splitProjection(const Tensor &x, ArrayRef<Dim> sizes) {
  x.graph().require(equal(x.dim(-1), sizes[0] + sizes[1] + sizes[2]), "cannot split ", x,
                    " into queries, keys and values of sizes ", sizes);
  return {slice(x, -1, 0, sizes[0]), slice(x, -1, sizes[0], sizes[1]),
          slice(x, -1, sizes[0] + sizes[1], sizes[2])};
}

template <typename Op>
Results selfAttention(Builder &b, Op op, const Tensor &projected, ArrayRef<int64_t> givenSizes,
                      const Tensor &bias) {
  refuseIf(op.getDoRotary() != 0, "do_rotary");
  refuseIf(op.getPastPresentShareBuffer() != 0, "past_present_share_buffer");
  b.require(givenSizes.empty() || givenSizes.size() == 3, "qkv_hidden_sizes must have 3 entries");
  Dims sizes(3, floorDiv(projected.dim(-1), 3));
  llvm::transform(givenSizes, sizes.begin(), [&](int64_t size) { return b.extent(size); });
  Tensors heads = splitProjection(projected, sizes);
  for (Tensor &x : heads)
    x = splitHeads(x, op.getNumHeads());

  Tensor past = b[op.getPast()];
  if (past) {
    b.require(both(past.rank() == 5, equal(past.dim(0), 2)), "the past cannot be ", past);
    for (int64_t part : {0, 1})
      heads[part + 1] = afterPast(squeeze(slice(past, 0, part, 1), 0), heads[part + 1]);
  }
  Attended result = attendPadded(b, op, heads[0], heads[1], heads[2], past ? past.dim(3) : 0,
                                 b[op.getMaskIndex()], bias);
  if (!isWanted(op.getPresent()))
    return mergeHeads(result.output);
  return {mergeHeads(result.output), concat({unsqueeze(heads[1], 0), unsqueeze(heads[2], 0)}, 0)};
}

/// The queries, keys and values of MultiHeadAttention as heads, from any of its layouts.
Tensors projectedHeads(Builder &b, onnx::MicrosoftMultiHeadAttentionOp op) {
  Tensors parts{b[op.getQuery()], b[op.getKey()], b[op.getValue()]};
  // [batch, tokens, heads, count, features] holds the last `count` of the three.
  int64_t count = !parts[1] ? 3 : !parts[2] ? 2 : 0;
  b.require(count < 3 || !parts[2], "value needs key");
  if (count > 0) {
    Tensor packed = parts[3 - count];
    b.require(packed.rank() == 5, "key and value are needed, unless packed into five axes");
    b.requireShape(packed, {packed.dim(0), packed.dim(1), op.getNumHeads(), count, packed.dim(4)},
                   "the packed input");
    for (int64_t part : llvm::seq(count))
      parts[3 - count + part] = moveAxis(squeeze(slice(packed, 3, part, 1), 3), 2, 1);
  }
  // Keys and values that arrive as heads were cached with their bias.
  bool isCached = count == 0 && parts[1].rank() == 4;
  for (Tensor &x : parts)
    x = x.rank() == 4 ? x : splitHeads(x, op.getNumHeads());
  if (Tensor bias = b[op.getBias()]) {
    Tensors shares = splitProjection(
        withRank(bias, 3),
        llvm::map_to_vector(parts, [](const Tensor &x) { return x.dim(1) * x.dim(3); }));
    for (size_t part = 0; part < (isCached ? 1 : 3); ++part)
      parts[part] =
          parts[part] + reshape(shares[part], {parts[part].dim(1), 1, parts[part].dim(3)});
  }
  return parts;
}

/// The cache of `capacity` tokens in which those of `x` follow the first `kept` of `past`. Zeros
/// come after them, and at least `fresh` tokens are written even if the past is updated in place.
Tensor updatedCache(Builder &b, const Tensor &past, const Tensor &x, const Tensor &kept,
                    const Dim &capacity, const Dim &fresh) {
  if (!past)
    return b.compute({x.dim(0), x.dim(1), capacity, x.dim(3)},
                     [&](const Dims &index) { return x.atOr(index, 0); });
  b.requireShape(past, {x.dim(0), x.dim(1), past.dim(2), x.dim(3)}, "the past");
  Tensor old = b.compute({x.dim(0), x.dim(1), capacity, x.dim(3)}, [&](const Dims &index) {
    Tensor isKept = index[2] < kept.at(Dims{index[0]});
    return where(isKept, past.atOr(index, 0), 0);
  });
  old.value().getDefiningOp()->setAttr(clearsSpareAttribute, UnitAttr::get(b.context()));
  return scatter(Fn::Select, old, {x.dim(0), x.dim(1), fresh, x.dim(3)}, [&](const Dims &index) {
    return Update{{index[0], index[1], kept.at(Dims{index[0]}) + index[2], index[3]},
                  x.atOr(index, 0)};
  });
}

void refuseCacheOptions(onnx::MicrosoftGroupQueryAttentionOp op) {
  refuseIf(op.getSlidingWindowCache() != 0, "sliding_window_cache");
  refuseIf(op.getKQuantType() != "NONE" || op.getVQuantType() != "NONE" || op.getKScale() ||
               op.getVScale(),
           "a quantised cache (k_quant_type, v_quant_type, k_scale, v_scale)");
  refuseIf(op.getQNormWeight() || op.getKNormWeight(), "q_norm_weight or k_norm_weight");
}

Tensors groupedHeads(Builder &b, onnx::MicrosoftGroupQueryAttentionOp op) {
  int64_t heads = op.getNumHeads(), shared = op.getKvNumHeads();
  requireSupported(bool(op.getKey()) == bool(op.getValue()), "key and value go together");
  if (op.getKey()) {
    Tensors parts{splitHeads(b[op.getQuery()], heads), splitHeads(b[op.getKey()], shared),
                  splitHeads(b[op.getValue()], shared)};
    b.requireShape(parts[1], {parts[0].dim(0), shared, parts[0].dim(2), parts[0].dim(3)},
                   "the key");
    b.requireShape(parts[2], parts[1].shape(), "the value");
    return parts;
  }
  for (int64_t count : {heads, shared})
    b.require(count > 0 && count <= INT32_MAX, "the number of heads cannot be ", count);
  Tensor all = splitHeads(b[op.getQuery()], heads + 2 * shared);
  return {slice(all, 1, 0, heads), slice(all, 1, heads, shared),
          slice(all, 1, heads + shared, shared)};
}

} // namespace

Results microsoftAttention(Builder &b, onnx::MicrosoftAttentionOp op) {
  refuseIf(bool(op.getPastSequenceLength()), "past_sequence_length");
  Tensor projected = b.matmul(b[op.getInput()], b[op.getWeights()]);
  if (Tensor bias = b[op.getBias()]) {
    b.requireShape(bias, projected.dim(-1), "the bias");
    projected = projected + bias;
  }
  return selfAttention(b, op, projected, op.getQkvHiddenSizes().value_or(ArrayRef<int64_t>()),
                       b[op.getAttentionBias()]);
}

Results qAttention(Builder &b, onnx::MicrosoftQAttentionOp op) {
  Tensor projected = b.apply<onnx::MicrosoftMatMulIntegerToFloatOp>(
      {b[op.getInput()], b[op.getWeight()], b[op.getInputScale()], b[op.getWeightScale()],
       b[op.getInputZeroPoint()], b[op.getWeightZeroPoint()], b[op.getBias()]})[0];
  return selfAttention(b, op, projected, {}, {});
}

Results multiHeadAttention(Builder &b, onnx::MicrosoftMultiHeadAttentionOp op) {
  refuseIf(bool(op.getPastSequenceLength()), "past_sequence_length");
  refuseIf(bool(op.getCacheIndirection()), "cache_indirection");
  Tensors heads = projectedHeads(b, op);
  Tensor past = b[op.getPastKey()];
  requireSupported(bool(past) == bool(op.getPastValue()), "past_key and past_value go together");
  Tensor k = afterPast(past, heads[1]), v = afterPast(b[op.getPastValue()], heads[2]);
  Attended result = attendPadded(b, op, heads[0], k, v, past ? past.dim(2) : 0,
                                 b[op.getKeyPaddingMask()], b[op.getAttentionBias()]);
  return {mergeHeads(result.output), k, v, cast(result.masked, b[op.getQuery()].type())};
}

Results groupQueryAttention(Builder &b, onnx::MicrosoftGroupQueryAttentionOp op) {
  refuseCacheOptions(op);
  Tensors heads = groupedHeads(b, op);
  Tensor q = heads[0], k = heads[1], past = b[op.getPastKey()];
  ElementType type = q.type();
  requireSupported(bool(past) == bool(op.getPastValue()), "past_key and past_value go together");
  refuseIf(past && past.type() != type, "a cache of another type than the query's");
  int64_t window = op.getLocalWindowSize(), mode = op.getQkOutput();
  requireSupported(window == -1 || (window > 0 && op.getCausal()), "local_window_size cannot be ",
                   window);
  requireSupported(mode >= 0 && mode <= 2, "there is no qk_output ", mode);

  // Each sequence will have `lengths` tokens, of which `kept` are in the cache already.
  Dim batch = q.dim(0), tokens = q.dim(2), total = b.extent(b.dim(b[op.getTotalSequenceLength()]));
  Tensor lengths = checkedLengths(b[op.getSeqlensK()], batch, total - 1, "seqlens_k") + 1;
  Tensor counts = b[op.getQuerySeqlens()];
  Tensor kept = max(lengths - (counts ? checkedLengths(counts, batch, tokens, "query_seqlens")
                                      : b.scalar(tokens)),
                    0);
  checkedLengths(kept, batch, past ? past.dim(2) : 0, "the number of past tokens");
  // Padding takes the last token's position, so that it sees a key and is within the angles.
  Tensor last = unsqueeze(lengths, {1, 2}) - 1;
  Tensor positions = min(unsqueeze(kept, {1, 2}) + b.iota(tokens, 2, 3), last);

  if (op.getDoRotary()) {
    requireSupported(op.getCosCache() && op.getSinCache(),
                     "do_rotary needs cos_cache and sin_cache");
    Tensor at = positions;
    if (Tensor given = b[op.getPositionIds()]) {
      b.requireShape(given, {batch, tokens}, "position_ids");
      Dim isPrompt = equal(tokens, total); // which counts on from its first position
      at = b.compute(at.shape(), [&](const Dims &index) {
        return given.at(Dims{index[0] * (1 - isPrompt), index[2] * (1 - isPrompt)}) +
               index[2] * isPrompt;
      });
    }
    for (Tensor *x : {&q, &k})
      *x = rotateFeatures(*x, anglesAt(b[op.getCosCache()], at), anglesAt(b[op.getSinCache()], at),
                          op.getRotaryInterleaved());
  }

  Dim capacity = past ? max(total, past.dim(2)) : total;
  // Attention reads `total` tokens of every sequence, and even a hidden one must not be NaN.
  Dim fresh = b.extent(b.dim(max(reduce(Fn::Max, total - kept, 0), tokens)));
  k = updatedCache(b, past, cast(k, type), kept, capacity, fresh);
  Tensor v = updatedCache(b, b[op.getPastValue()], heads[2], kept, capacity, fresh);
  Scoring scoring{.scale = unlessZero(op.getScale()),
                  .softcap = op.getSoftcap(),
                  .biases = {b[op.getAttentionBias()]},
                  .visible = withinWindow(unsqueeze(op.getCausal() ? positions : last, 3),
                                          b.iota(total), window - 1, 0),
                  .sink = b[op.getHeadSink()],
                  .zeroesMaskedRows = bool(op.getAttentionBias())};
  if (!scoring.sink && op.getSmoothSoftmax() == 1)
    scoring.sink = b.full({1}, 0, type);
  Attended result = attend(b, q, slice(k, 2, 0, total), slice(v, 2, 0, total), scoring);
  Tensor stages[] = {Tensor(), where(scoring.visible, result.masked, 0), result.weights};
  return {mergeHeads(result.output), k, v, stages[mode]};
}

} // namespace nicolo::ops
