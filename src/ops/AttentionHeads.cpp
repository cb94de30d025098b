// Scaled dot-product attention, in the one form that every attention operator lowers to.
#include "ops/AttentionHeads.h"

using namespace mlir;

namespace nicolo {
namespace {

void checkHeads(Builder &b, const Tensor &q, const Tensor &k, const Tensor &v) {
  for (const Tensor &x : {q, k, v})
    b.require(x.rank() == 4, "expected [batch,heads,tokens,features], but got ", x);
  b.requireShape(k, {q.dim(0), k.dim(1), k.dim(2), q.dim(3)}, "the keys");
  b.requireShape(v, join(k.shape().drop_back(), v.dim(3)), "the values");
  b.require(equal(floorDiv(q.dim(1), k.dim(1)) * k.dim(1), q.dim(1)), q.dim(1),
            " query heads cannot share ", k.dim(1), " key heads");
}

} // namespace

Tensor splitHeads(const Tensor &x, int64_t heads) {
  Graph &graph = x.graph();
  graph.require(x.rank() == 3, "expected [batch,tokens,features], but got ", x);
  graph.require(heads > 0 && heads <= INT32_MAX, "the number of heads cannot be ", heads);
  graph.require(equal(mod(x.dim(2), heads), 0), "cannot split ", x, " into ", heads, " heads");
  return moveAxis(reshape(x, {x.dim(0), x.dim(1), heads, floorDiv(x.dim(2), heads)}), 2, 1);
}

Tensor mergeHeads(const Tensor &x) {
  return reshape(moveAxis(x, 1, 2), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Tensor afterPast(const Tensor &past, const Tensor &x) {
  return past ? concat({past, cast(x, past.type())}, 2) : x;
}

Tensor rotateFeatures(const Tensor &x, const Tensor &cos, const Tensor &sin, bool isInterleaved) {
  Dim pairs = cos.dim(-1), rest = x.dim(-1) - 2 * pairs;
  x.graph().require(lessEqual(0, rest), "cannot rotate ", pairs, " pairs of the features of ", x);
  x.graph().requireShape(sin, cos.shape(), "the sines");
  Tensor first = slice(x, -1, 0, pairs, isInterleaved ? 2 : 1);
  Tensor second = isInterleaved ? slice(x, -1, 1, pairs, 2) : slice(x, -1, pairs, pairs);
  Tensor c = expand(cos, first.shape()), s = expand(sin, first.shape());
  Tensors parts{first * c - second * s, first * s + second * c};
  if (isInterleaved)
    parts = {reshape(concat({unsqueeze(parts[0], -1), unsqueeze(parts[1], -1)}, -1),
                     join(x.shape().drop_back(), 2 * pairs))};
  parts.push_back(widen(slice(x, -1, 2 * pairs, x.graph().extent(rest))));
  return reshape(concat(parts, -1), x.shape());
}

Tensor anglesAt(const Tensor &table, const Tensor &positions) {
  table.graph().require(table.rank() == 2, "a cache of angles must have two axes, not ", table);
  return take(table, positions, 0);
}

Tensor scaleScores(const Tensor &x, std::optional<float> scale, const Dim &features) {
  return scale ? x * *scale : x * (1 / sqrt(x.graph().scalar(features, arithmeticType(x.type()))));
}

Tensor withinWindow(const Tensor &queries, const Tensor &keys, int64_t before, int64_t after) {
  Tensor early = before < 0 ? Tensor() : keys >= queries - std::min(before, maxExtent);
  Tensor late = after < 0 ? Tensor() : keys <= queries + std::min(after, maxExtent);
  return early && late ? early & late : early ? early : late;
}

Attended attend(Builder &b, const Tensor &q, const Tensor &k, const Tensor &v,
                const Scoring &scoring) {
  checkHeads(b, q, k, v);
  ElementType type = arithmeticType(q.type());
  Dim keys = k.dim(2);
  Dims shape = join(q.shape().drop_back(), keys), groups{k.dim(1), floorDiv(q.dim(1), k.dim(1))};
  // The heads that share keys get an axis of their own, along which keys and values broadcast.
  auto grouped = [&](const Tensor &x) {
    return reshape(x, join(x.dim(0), x.dim(1) == 1 ? Dims{1, 1} : groups, x.shape().take_back(2)));
  };
  auto withSink = [&](const Tensor &x, size_t axis) {
    Dims after(4, 0);
    after[axis] = bool(scoring.sink);
    return pad(x, Dims(4, 0), after, 0);
  };
  auto shared = [&](const Tensor &x) { return unsqueeze(withSink(cast(x, type), 2), 2); };
  auto term = [&](const Tensor &given) {
    Tensor x = withRank(given, 4);
    Dims own = shape;
    for (auto [extent, actual] : llvm::zip(own, x.shape()))
      extent = actual == 1 ? 1 : extent;
    x = expand(x, own);
    return grouped(own.back() == 1 ? x : withSink(x, 3));
  };
  auto ungrouped = [&](const Tensor &x) { return reshape(slice(x, -1, 0, keys), shape); };
  auto edited = [&](const Tensor &x, const Scoring::Edit &edit) {
    if (!edit)
      return x;
    Tensor result = edit(ungrouped(x));
    b.requireShape(result, shape, "the output of a subgraph");
    return grouped(cast(result, x.type()));
  };

  Tensor products = b.matmul(grouped(widen(q)), moveAxis(shared(k), -1, -2));
  Tensor scaled = scaleScores(products, scoring.scale, q.dim(3));
  Tensor capped = scoring.softcap > 0 ? tanh(scaled / scoring.softcap) * scoring.softcap : scaled;
  Tensor masked = capped;
  for (const Tensor &bias : scoring.biases)
    if (bias)
      masked = masked + term(cast(bias, type));
  if (scoring.visible)
    masked = where(term(scoring.visible), masked, -INFINITY);
  if (scoring.sink)
    masked =
        where(b.iota(keys + 1) < keys, masked, term(unsqueeze(cast(scoring.sink, type), {1, 2})));

  ElementType precision = scoring.precision == ElementType::Undefined ? type : scoring.precision;
  requireSupported(isFloat(precision) && bitWidth(precision) >= 16, "softmax_precision cannot be ",
                   precision);
  Tensor scores = edited(cast(masked, precision), scoring.editScores);
  Tensor weights = cast(b.apply<onnx::SoftmaxOp>(scores)[0], precision);
  if (scoring.zeroesMaskedRows) // the maximum is shared with the softmax
    weights = cast(where(equal(reduce(Fn::Max, scores, -1), -INFINITY), 0, weights), precision);
  weights = cast(edited(weights, scoring.editWeights), type);
  Tensor output = reshape(b.matmul(weights, shared(v)), join(q.shape().drop_back(), v.dim(3)));
  return {output, ungrouped(scaled), ungrouped(capped), ungrouped(masked), ungrouped(weights)};
}

} // namespace nicolo
