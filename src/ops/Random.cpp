// Random tensors. Each evaluation of a node gets a new key from the runtime, and each element is
// a hash of that key and its position, so the numbers do not depend on threads or vector width.
#include "ops/Builder.h"

#include <bit>
#include <numbers>

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo::ops {
namespace {

template <typename Op> Tensors seedOf(Builder &b, Op op) {
  if (!op.getSeed())
    return {};
  return {b.scalar(std::bit_cast<int64_t>(static_cast<double>(*op.getSeed())))};
}

/// The output function of SplitMix64.
Tensor mixed(Tensor bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// In [0, 1), with the precision that arithmetic on `type` has.
template <typename Op> Tensor uniform(Builder &b, Op op, ArrayRef<Dim> shape, ElementType type) {
  requireSupported(isFloat(type), "cannot draw numbers of type ", type);
  Tensor key = mixed(cast(b.call("random_key", seedOf(b, op), b.tensorType(I64, {}))[0], U64));
  Tensor bits = mixed(key + cast(reshape(b.iota(product(shape)), shape), U64) * 0x9e3779b97f4a7c15);
  return type == F64 ? cast(cast(bits >> 11, I64), F64) * 0x1p-53
                     : cast(cast(bits >> 40, I32), F32) * 0x1p-24;
}

template <typename Op> Tensor between(Builder &b, Op op, ArrayRef<Dim> shape, ElementType type) {
  return cast(uniform(b, op, shape, type) * (double(op.getHigh()) - op.getLow()) + op.getLow(),
              type);
}

/// By the Box-Muller transform.
template <typename Op> Tensor normal(Builder &b, Op op, ArrayRef<Dim> shape, ElementType type) {
  Tensor radius = sqrt(-2 * log(1 - uniform(b, op, shape, type)));
  Tensor angle = uniform(b, op, shape, type) * (2 * std::numbers::pi);
  return cast(radius * cos(angle) * op.getScale() + op.getMean(), type);
}

Dims shapeFrom(Builder &b, ArrayRef<int64_t> given) { return b.extents(b.vector(given)); }

template <typename Op> ElementType typeLike(Builder &b, Op op) {
  return elementTypeFromOnnx(op.getDtype().value_or(int64_t(b[op.getInput()].type())));
}

} // namespace

Results randomUniform(Builder &b, onnx::RandomUniformOp op) {
  return between(b, op, shapeFrom(b, op.getShape()), elementTypeFromOnnx(op.getDtype()));
}

Results randomNormal(Builder &b, onnx::RandomNormalOp op) {
  return normal(b, op, shapeFrom(b, op.getShape()), elementTypeFromOnnx(op.getDtype()));
}

Results randomUniformLike(Builder &b, onnx::RandomUniformLikeOp op) {
  return between(b, op, b[op.getInput()].shape(), typeLike(b, op));
}

Results randomNormalLike(Builder &b, onnx::RandomNormalLikeOp op) {
  return normal(b, op, b[op.getInput()].shape(), typeLike(b, op));
}

/// ONNX's function body gives 1 with the opposite probability.
Results bernoulli(Builder &b, onnx::BernoulliOp op) {
  Tensor chance = b[op.getInput()];
  return cast(uniform(b, op, chance.shape(), chance.type()) < chance, typeLike(b, op));
}

Results multinomial(Builder &b, onnx::MultinomialOp op) {
  Tensor logits = b[op.getInput()];
  ElementType type = elementTypeFromOnnx(op.getDtype());
  b.require(logits.rank() == 2, "the logits must be a matrix, not ", logits);
  requireSupported(type == I32 || type == I64, "classes cannot be of type ", type);
  Dim last = logits.dim(1) - 1;
  b.require(lessEqual(0, last), "there are no classes in ", logits);
  Tensor bounds = scan(Fn::Add, cast(exp(logits - reduce(Fn::Max, logits, 1)), F64), 1);
  Tensor draws = uniform(b, op, {logits.dim(0), b.extent(op.getSampleSize())}, F64) *
                 slice(bounds, 1, last, 1);
  Tensor passed = unsqueeze(slice(bounds, 1, 0, b.extent(last)), 1) <= unsqueeze(draws, 2);
  return squeeze(sum(cast(passed, type), 2), 2);
}

Results dropout(Builder &b, onnx::DropoutOp op) {
  Tensor x = b[op.getData()], given = b[op.getRatio()];
  Dim isTraining = op.getTrainingMode() ? b.dim(b[op.getTrainingMode()]) : 0;
  if (isTraining == 0)
    return {x, b.full(x.shape(), 1, Bool)};
  Tensor ratio = b.scalar(given ? Operand(reshape(given, {})) : 0.5, arithmeticType(x.type()));
  ratio = where(b.scalar(isTraining, Bool), ratio, 0);
  b.require(b.dim((ratio >= 0) & (ratio < 1)), "the ratio must be at least 0 and below 1");
  Tensor kept = uniform(b, op, x.shape(), x.type()) >= ratio;
  return {where(kept, x * (1 / (1 - ratio)), 0), kept};
}

} // namespace nicolo::ops
