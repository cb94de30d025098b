// Normalisation layers.
#include "ops/Builder.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

/// A vector with an entry for each channel, shaped to broadcast against `x`.
Tensor perChannel(Builder &b, Value operand, const Tensor &x, StringRef name) {
  Tensor given = cast(b[operand], arithmeticType(x.type()));
  if (x.rank() < 2)
    return reshape(given, {});
  // Before opset 9 there may be an entry for each position too.
  Dims shape(x.rank(), 1);
  b.require(given.rank() < x.rank(), name, " cannot be ", given, " for ", x);
  llvm::copy(x.shape().slice(1, given.rank()), shape.begin() + 1);
  b.requireShape(given, x.shape().slice(1, given.rank()), name);
  return reshape(given, shape);
}

/// The mean and variance of `x`. The mean is kept as average + residual, at twice the precision of
/// `x`: its rounding error would otherwise be all that remains of a constant row, and would
/// dominate a row whose mean is large.
struct Moments {
  using MeanFunction = llvm::function_ref<Tensor(const Tensor &)>;

  Moments(const Tensor &x, MeanFunction computeMean) {
    if (x.type() == ElementType::F64) {
      Tensor estimate = computeMean(x), correction = computeMean(x - estimate);
      average = where(isNan(correction), estimate, estimate + correction);
      residual = (estimate - average) + correction;
    } else {
      Tensor precise = computeMean(cast(x, ElementType::F64));
      average = cast(precise, ElementType::F32);
      residual = cast(precise - cast(average, ElementType::F64), ElementType::F32);
    }
    centred = x - average;
    // No element is nearer to the mean than `average` is, so this cancels one bit at most.
    variance = computeMean(centred * centred) - residual * residual;
  }
  Moments(const Tensor &x, ArrayRef<int64_t> axes)
      : Moments(x, [&](const Tensor &terms) { return mean(terms, axes); }) {}

  Tensor inverseDeviation(float epsilon) const { return 1 / sqrt(variance + epsilon); }
  /// (x - mean) * factor + bias, where `factor` and `bias` are smaller than `x`.
  Tensor applyAffine(const Tensor &factor, const Tensor &bias) const {
    return centred * factor + (bias - residual * factor);
  }

  Tensor average, residual, variance;
  Tensor centred; ///< x - average
};

Axes axesFrom(const Tensor &x, int64_t first) {
  return llvm::to_vector(llvm::seq(first, x.rank()));
}

/// `scale` and `bias` have an entry for each channel.
Tensor normalizeGroups(const Tensor &x, const Dim &groups, const Tensor &scale, const Tensor &bias,
                       float epsilon) {
  // Each channel is summed first, which reads in order whether channels come first or last.
  Dims grouped{x.dim(0), groups, floorDiv(x.dim(1), groups)};
  auto groupMean = [&](const Tensor &terms) {
    Tensor own = mean(terms, axesFrom(x, 2));
    return reshape(expand(mean(reshape(own, grouped), 2), grouped), own.shape());
  };
  Moments group(x, groupMean);
  // Written unlike the variance's terms, so that the two are not merged and stored.
  group.centred = x + -group.average;
  return group.applyAffine(scale / sqrt(group.variance + epsilon), bias);
}

/// The tensor whose groups of channels are the channels of `x`, if `x` is such a reshape.
Tensor ungrouped(const Tensor &x) {
  auto view = x.value().getDefiningOp<core::ReshapeOp>();
  Tensor source = view ? x.graph()(view.getInput()) : Tensor();
  bool isGrouped = source && source.rank() >= 3 && source.dim(0) == x.dim(0) &&
                   x.dim(1).range().low > 0 && source.dim(1).range().low > 0 &&
                   mod(source.dim(1), x.dim(1)) == 0;
  return isGrouped ? source : Tensor();
}

} // namespace

Results batchNormalization(Builder &b, onnx::BatchNormalizationOp op) {
  Tensor x = b[op.getX()];
  Tensor scale = perChannel(b, op.getScale(), x, "the scale"),
         bias = perChannel(b, op.getB(), x, "the bias");
  Tensor average = perChannel(b, op.getInputMean(), x, "the mean");
  Tensor variance = perChannel(b, op.getInputVar(), x, "the variance");
  if (!op.getTrainingMode()) {
    Tensor factor = scale / sqrt(variance + op.getEpsilon());
    return x * factor + (bias - average * factor);
  }
  Axes axes = axesFrom(x, 2);
  axes.push_back(0);
  Moments batch(x, axes);
  auto updated = [&](Value given, const Tensor &running, const Tensor &now) {
    Tensor blend = running * op.getMomentum() + now * (1 - op.getMomentum());
    return cast(reshape(blend, b[given].shape()), b[given].type());
  };
  return {batch.applyAffine(batch.inverseDeviation(op.getEpsilon()) * scale, bias),
          updated(op.getInputMean(), average, batch.average),
          updated(op.getInputVar(), variance, batch.variance)};
}

Results instanceNormalization(Builder &b, onnx::InstanceNormalizationOp op) {
  Tensor x = b[op.getInput()];
  b.require(x.rank() >= 2, "cannot normalise ", x, ", which has no channels");
  Tensor scale = perChannel(b, op.getScale(), x, "the scale"),
         bias = perChannel(b, op.getB(), x, "the bias");
  // PyTorch writes group normalisation so. Without the reshape, channels can stay last.
  if (Tensor source = ungrouped(x)) {
    Dims channels(source.rank(), 1), groups{x.dim(1), floorDiv(source.dim(1), x.dim(1))};
    channels[1] = source.dim(1);
    auto spread = [&](const Tensor &each) {
      return reshape(expand(reshape(each, {x.dim(1), 1}), groups), channels);
    };
    return reshape(normalizeGroups(source, x.dim(1), spread(scale), spread(bias), op.getEpsilon()),
                   x.shape());
  }
  Moments own(x, axesFrom(x, 2));
  return own.applyAffine(own.inverseDeviation(op.getEpsilon()) * scale, bias);
}

Results groupNormalization(Builder &b, onnx::GroupNormalizationOp op) {
  Tensor x = b[op.getX()];
  int64_t groups = op.getNumGroups();
  b.require(x.rank() >= 2 && groups > 0 ? equal(mod(x.dim(1), groups), 0) : 0,
            "cannot divide the channels of ", x, " into ", groups, " groups");
  Tensor scale = perChannel(b, op.getScale(), x, "the scale");
  return normalizeGroups(x, groups, scale, perChannel(b, op.getBias(), x, "the bias"),
                         op.getEpsilon());
}

Results meanVarianceNormalization(Builder &b, onnx::MeanVarianceNormalizationOp op) {
  Tensor x = b[op.getX()];
  Moments all(x, op.getAxes().empty() ? axesFrom(x, 0) : Axes(op.getAxes()));
  return (all.centred - all.residual) / (sqrt(all.variance) + op.getEpsilon());
}

Results lpNormalization(Builder &b, onnx::LpNormalizationOp op) {
  Tensor x = b[op.getInput()];
  requireSupported(op.getP() == 1 || op.getP() == 2, "p must be 1 or 2, not ", op.getP());
  Tensor norm = op.getP() == 1 ? sum(abs(x), op.getAxis()) : sqrt(sum(x * x, op.getAxis()));
  return x / where(equal(norm, 0), 1, norm);
}

Results lrn(Builder &b, onnx::LRNOp op) {
  Tensor x = b[op.getX()];
  int64_t size = op.getSize();
  b.require(x.rank() >= 2 && size > 0 && size <= INT32_MAX, "cannot normalise ", x, " over ", size,
            " channels");
  Tensor squares = b.compute(join(x.shape(), Dim(size)), [&](Dims index) {
    index[1] += index.pop_back_val() - (size - 1) / 2;
    Tensor neighbour = x.atOr(index, 0);
    return neighbour * neighbour;
  });
  Tensor base = squeeze(sum(squares, -1), -1) * (op.getAlpha() / double(size)) + op.getBias();
  bool isPositive = op.getAlpha() >= 0 && op.getBias() > 0; // then the vector functions serve
  return x * (isPositive ? exp(log(base) * -op.getBeta()) : pow(base, -op.getBeta()));
}

Results layerNormalization(Builder &b, onnx::LayerNormalizationOp op) {
  Tensor x = b[op.getX()], bias = b[op.getB()];
  Moments row(x, axesFrom(x, x.axis(op.getAxis())));
  Tensor inverse = row.inverseDeviation(op.getEpsilon()),
         scaled = (row.centred - row.residual) * inverse * b[op.getScale()];
  ElementType stash = elementTypeFromOnnx(op.getStashType());
  return {bias ? scaled + bias : scaled, cast(row.average, stash), cast(inverse, stash)};
}

Results rmsNormalization(Builder &b, onnx::RMSNormalizationOp op) {
  Tensor x = widen(b[op.getX()]), scale = b[op.getScale()];
  Tensor inverse = 1 / sqrt(mean(x * x, axesFrom(x, x.axis(op.getAxis()))) + op.getEpsilon());
  return cast(x * inverse, arithmeticType(scale.type())) * scale;
}

} // namespace nicolo::ops
