// What all attention operators share. Tensors of heads are [batch, heads, tokens, features].
#pragma once

#include "ops/Builder.h"

namespace nicolo {

/// From [batch, tokens, heads * features], and back.
Tensor splitHeads(const Tensor &x, int64_t heads);
Tensor mergeHeads(const Tensor &x);

/// The tokens of `past`, if there is one, and then those of `x`.
Tensor afterPast(const Tensor &past, const Tensor &x);

/// Rotates pairs of the first features. `cos` and `sin` broadcast to `x`, but have one entry for
/// each pair in their last axis.
Tensor rotateFeatures(const Tensor &x, const Tensor &cos, const Tensor &sin, bool isInterleaved);

/// The rows of a [positions, pairs] table of cosines or sines.
Tensor anglesAt(const Tensor &table, const Tensor &positions);

/// `x` times `scale`, where none stands for 1 / sqrt(features).
Tensor scaleScores(const Tensor &x, std::optional<float> scale, const Dim &features);
/// For the attributes in which 0 stands for the default.
inline std::optional<float> unlessZero(float scale) {
  return scale == 0 ? std::nullopt : std::optional(scale);
}

/// Which keys each query sees, from their positions. A negative bound is none, and with no bound
/// the result is null.
Tensor withinWindow(const Tensor &queries, const Tensor &keys, int64_t before, int64_t after);

/// The steps from the products of queries and keys to the weights, in order. Tensors broadcast to
/// [batch, heads, queries, keys], and null ones are skipped.
struct Scoring {
  using Edit = std::function<Tensor(const Tensor &)>;

  std::optional<float> scale{};
  float softcap = 0;
  Tensors biases{};
  Tensor visible{}; ///< bool; other scores become -inf
  Tensor sink{};    ///< [heads]: the score of one more key, whose value is zero
  ElementType precision = ElementType::Undefined; ///< of the softmax and the edits
  Edit editScores{}, editWeights{};
  /// Whether a query whose scores are all -inf gets weights of 0, and not NaN.
  bool zeroesMaskedRows = false;
};

struct Attended {
  Tensor output;
  /// The stages on the way, each [batch, heads, queries, keys].
  Tensor scaled, capped, masked, weights;
};

/// softmax(scores(q k^T)) v, where consecutive query heads share one head of `k` and `v`.
Attended attend(Builder &b, const Tensor &q, const Tensor &k, const Tensor &v,
                const Scoring &scoring);

} // namespace nicolo
