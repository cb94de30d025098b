// QuantizeLinear, DequantizeLinear and their relatives.
#include "ops/Quantization.h"

#include "core/Access.h"
#include "core/Quantized.h"
#include "ops/Casts.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {

Tensor quantizeSteps(const Tensor &steps, const Tensor &zeroPoint, ElementType type) {
  if (steps.type() == F32 && isInteger(type) && bitWidth(type) <= 16) {
    // Each bound is one instruction, and adding 1.5 * 2^23 leaves the rounded value in the low
    // bits.
    Tensor zero = zeroPoint ? cast(zeroPoint, I32) : steps.graph().scalar(0, I32);
    Tensor low = cast(lowestInteger(type) - zero, F32),
           high = cast(highestInteger(type) - zero, F32);
    Tensor raised = where(steps > low, steps, low);
    constexpr float rounder = 0x1.8p23F;
    Tensor bits = bitcast(where(raised < high, raised, high) + rounder, I32);
    return narrowExactly(bits + (zero - std::bit_cast<int32_t>(rounder)), type);
  }
  Tensor shifted = isFloat(type) ? widen(steps) : round(steps);
  if (zeroPoint)
    shifted = shifted + cast(zeroPoint, shifted.type());
  if (isFloat(type))
    return saturatingCast(shifted, type);
  return cast(cast(clamp(shifted, lowestInteger(type), highestInteger(type)), I32), type);
}

Tensor centred(const Tensor &x, const Tensor &zeroPoint) {
  ElementType type = isFloat(x.type()) ? F32 : I32;
  return zeroPoint ? cast(x, type) - cast(zeroPoint, type) : cast(x, type);
}

Tensor dequantize(const Tensor &x, const Tensor &scale, const Tensor &zeroPoint) {
  return cast(centred(x, zeroPoint), F32) * cast(scale, F32);
}

Tensor perTensor(const Tensor &parameter) {
  if (!parameter)
    return {};
  parameter.graph().require(equal(parameter.size(), 1),
                            "expected a single scale or zero point, but got ", parameter);
  return reshape(parameter, {});
}

Tensor perSlice(const Tensor &parameter, const Tensor &x, int64_t axis) {
  // The default axis need not exist when there is only one value.
  if (!parameter || parameter.size() == 1 || axis >= x.rank() || axis < -x.rank())
    return perTensor(parameter);
  Dim count = parameter.size();
  x.graph().require(both(parameter.rank() == 1, either(equal(count, x.dim(axis)), equal(count, 1))),
                    "scales and zero points along axis ", axis, " of ", x, " cannot be ",
                    parameter);
  Dims shape(x.rank(), 1);
  shape[x.axis(axis)] = x.dim(axis);
  return reshape(expand(parameter, x.dim(axis)), shape);
}

namespace ops {
namespace {

/// How the scales and zero points of one node lie over its input.
struct Granularity {
  Tensor x;
  int64_t axis, blockSize = 0;

  Tensor operator()(const Tensor &parameter) const {
    if (!parameter || blockSize == 0 || parameter.size() == 1)
      return perSlice(parameter, x, axis);
    Graph &graph = x.graph();
    requireSupported(blockSize > 0 && blockSize <= maxExtent, "block_size cannot be ", blockSize);
    int64_t blocked = x.axis(axis);
    Dims blocks(x.shape());
    blocks[blocked] = ceilDiv(blocks[blocked], blockSize);
    graph.requireShape(parameter, blocks, "scales and zero points for blocks of ", blockSize);
    return graph.compute(x.shape(), [&](Dims index) {
      index[blocked] = floorDiv(index[blocked], blockSize);
      return parameter.at(index);
    });
  }
};

/// The least and the greatest of the elements and 0, from one pass that threads share by rows. As
/// unsigned integers, the bits of the most negative float are the largest.
std::pair<Tensor, Tensor> boundsOf(const Tensor &x) {
  constexpr double leastRow = 256;
  size_t outer = x.rank();
  while (outer > 0 && nominal(x.shape().drop_front(outer)) < leastRow)
    --outer;
  Tensor rows =
      reshape(x, {product(x.shape().take_front(outer)), 1, product(x.shape().drop_front(outer))});
  Tensor signs = x.graph().constant<uint32_t>(U32, {2, 1}, {0, 1U << 31});
  Tensor twice = expand(rows, {rows.dim(0), 2, rows.dim(2)}); // or the bitcast would be stored
  Tensor ofRows = reduce(Fn::Max, bitcast(twice, U32) ^ signs, -1);
  auto least = [&](int64_t side) {
    return min(bitcast(reshape(reduce(Fn::Max, slice(ofRows, 1, side, 1), 0), {}), F32), 0);
  };
  Tensor low = least(0);
  return {low, -least(1)};
}

bool isArithmeticFloat(ElementType type) { return isFloat(type) && bitWidth(type) >= 16; }

} // namespace

Results quantizeLinear(Builder &b, onnx::QuantizeLinearOp op) {
  Tensor x = b[op.getX()], scale = b[op.getYScale()], zeroPoint = b[op.getYZeroPoint()];
  ElementType type = zeroPoint ? zeroPoint.type() : U8;
  if (op.getOutputDtype() != 0) {
    type = elementTypeFromOnnx(op.getOutputDtype());
    bool isQuantized = isInteger(type) ? bitWidth(type) <= 16
                                       : isFloat(type) && bitWidth(type) <= 8 && type != F8E8M0;
    requireSupported(isQuantized, "output_dtype cannot be ", type);
    requireSupported(!zeroPoint || zeroPoint.type() == type, "output_dtype ", type,
                     " is not the type of the zero point");
  }
  ElementType precision = scale.type() == I32 ? F64 : scale.type() == F8E8M0 ? F32 : scale.type();
  if (op.getPrecision() != 0)
    precision = elementTypeFromOnnx(op.getPrecision());
  requireSupported(isArithmeticFloat(precision), "precision cannot be ", precision);

  Granularity spread{x, op.getAxis(), op.getBlockSize()};
  Tensor steps = widen(cast(cast(x, precision) / spread(cast(scale, precision)), precision));
  if (isFloat(type) && !op.getSaturate())
    return cast(zeroPoint ? steps + spread(cast(zeroPoint, steps.type())) : steps, type);
  return quantizeSteps(steps, spread(zeroPoint), type);
}

Results dequantizeLinear(Builder &b, onnx::DequantizeLinearOp op) {
  Tensor x = b[op.getX()], scale = b[op.getXScale()];
  ElementType type = op.getOutputDtype() ? elementTypeFromOnnx(op.getOutputDtype()) : scale.type();
  requireSupported(isArithmeticFloat(type) && type != F64, "output_dtype cannot be ", type);
  Granularity spread{x, op.getAxis(), op.getBlockSize()};
  return cast(dequantize(x, spread(cast(scale, F32)), spread(b[op.getXZeroPoint()])), type);
}

Results microsoftQuantizeLinear(Builder &b, onnx::MicrosoftQuantizeLinearOp op) {
  Tensor x = b[op.getX()], zeroPoint = b[op.getYZeroPoint()];
  Granularity spread{x, op.getAxis().value_or(1)};
  return quantizeSteps(x / spread(b[op.getYScale()]), spread(zeroPoint),
                       zeroPoint ? zeroPoint.type() : U8);
}

Results microsoftDequantizeLinear(Builder &b, onnx::MicrosoftDequantizeLinearOp op) {
  Tensor x = b[op.getX()];
  Granularity spread{x, op.getAxis().value_or(1)};
  return dequantize(x, spread(b[op.getXScale()]), spread(b[op.getXZeroPoint()]));
}

Results dynamicQuantizeLinear(Builder &b, onnx::DynamicQuantizeLinearOp op) {
  Tensor x = b[op.getX()];
  auto [low, high] = boundsOf(x);
  Tensor scale = where(equal(low, high), 1, (high - low) / 255);
  Tensor zeroPoint = quantizeSteps(-low / scale, {}, U8);
  return {quantizeSteps(x / scale, zeroPoint, U8), scale, zeroPoint};
}

} // namespace ops
} // namespace nicolo
