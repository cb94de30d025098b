// Operators on weights that are quantised in blocks, and packed several to a byte.
#include "core/Quantized.h"
#include "ops/NodeOptions.h"
#include "ops/Quantization.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo::ops {
namespace {

int64_t valuesPerByte(int64_t bits) {
  if (bits != 2 && bits != 4 && bits != 8)
    Graph::fail("bits must be 2, 4 or 8, not ", bits);
  return 8 / bits;
}

void checkBlockSize(int64_t size) {
  if (size < 16 || size > maxExtent || !llvm::isPowerOf2_64(size))
    Graph::fail("block_size must be a power of two from 16 on, not ", size);
}

/// One value of `bytes`, whose last axis holds `perByte` of them in each byte, low bits first.
Tensor packedAt(const Tensor &bytes, Index index, int64_t perByte) {
  if (perByte == 1)
    return bytes.at(index);
  Dim last = *index.back().dim();
  int64_t bits = 8 / perByte;
  index.back() = floorDiv(last, perByte);
  return (bytes.at(index) >> (mod(last, perByte) * bits)) & ((1 << bits) - 1);
}

/// The checked weights of a MatMulNBits, each with a row for each column of the product.
struct BlockMatrix {
  BlockMatrix(Builder &b, onnx::MicrosoftMatMulNBitsOp op)
      : perByte(valuesPerByte(op.getBits())), blockSize(op.getBlockSize()),
        depth(b.extent(op.getK())), columns(b.extent(op.getN())) {
    // accuracy_level is a lower bound, which f32 always meets.
    refuseIf(op.getWeightPrepacked() != 0, "weight_prepacked");
    checkBlockSize(blockSize);
    Dim blocks = ceilDiv(depth, blockSize);
    auto byColumn = [&](const Tensor &x, const Dim &count, StringRef name) {
      b.require(equal(x.size(), columns * count), name, " must have ", count,
                " entries for each of ", columns, " columns, but is ", x);
      return reshape(x, {columns, count});
    };
    bytes = byColumn(b[op.getB()], blocks * (blockSize / perByte), "B");
    scales = byColumn(b[op.getScales()], blocks, "scales");
    Tensor given = b[op.getZeroPoints()];
    int64_t perEntry = given && given.type() == U8 ? perByte : 1;
    if (given)
      given = byColumn(given, ceilDiv(blocks, perEntry), "zero_points");
    zeros = b.compute({columns, blocks}, [&](const Dims &index) {
      return given ? cast(packedAt(given, {index[0], index[1]}, perEntry), F32)
                   : b.scalar(1 << (op.getBits() - 1), F32);
    });
    if (Tensor all = b[op.getGIdx()]) {
      b.require(lessEqual(depth, all.size()), "g_idx must have ", depth, " entries, not ", all);
      groups = checkedIndex(slice(flatten(all), 0, 0, depth), blocks);
    }
  }

  /// The real [K, N] matrix.
  Tensor unpacked() const {
    return bytes.graph().compute({depth, columns}, [&](const Dims &index) {
      Index block{index[1],
                  groups ? Operand(groups.at(Dims{index[0]})) : floorDiv(index[0], blockSize)};
      return dequantize(cast(packedAt(bytes, {index[1], index[0]}, perByte), F32), scales.at(block),
                        zeros.at(block));
    });
  }

  /// The rows of words that `layout` describes, whose blocks may be parts of the given ones.
  Tensor words(const BlockLayout &layout) const {
    Dim blocks = ceilDiv(depth, layout.size), codeBytes = layout.size / perByte;
    auto header = [&](const Tensor &x) {
      return x.graph().compute({columns, blocks, 1}, [&](const Dims &index) {
        Dims at{index[0], floorDiv(index[1], blockSize / layout.size)};
        return bitcast(cast(x.at(at), F32), I32);
      });
    };
    Tensors parts{header(scales)};
    if (layout.hasZeros)
      parts.push_back(header(zeros));
    parts.push_back(packWords(
        reshape(slice(bytes, 1, 0, blocks * codeBytes), {columns, blocks, codeBytes}), 2));
    return moveAxis(reshape(concat(parts, 2), {columns, blocks * layout.rows()}), 0, 1);
  }

  int64_t perByte, blockSize;
  Dim depth, columns;
  Tensor bytes, scales, zeros;
  Tensor groups; ///< the block of each step, or null if they follow one another
};

Tensor withBias(Builder &b, onnx::MicrosoftMatMulNBitsOp op, const Tensor &result) {
  Tensor bias = b[op.getBias()];
  if (!bias)
    return result;
  b.requireShape(bias, Dim(op.getN()), "the bias");
  return result + bias;
}

} // namespace

Results matMulNBits(Builder &b, onnx::MicrosoftMatMulNBitsOp op) {
  return withBias(b, op, b.matmul(widen(b[op.getA()]), BlockMatrix(b, op).unpacked()));
}

Results tunedMatMulNBits(Builder &b, onnx::MicrosoftMatMulNBitsOp op) {
  Tensor x = widen(b[op.getA()]);
  if (op.getGIdx() || op.getK() == 0 || op.getN() == 0 || x.rank() == 0 || x.size() == 0)
    return matMulNBits(b, op);
  BlockMatrix matrix(b, op);
  b.require(equal(x.dim(-1), matrix.depth), "cannot multiply ", x, " by a matrix of ", matrix.depth,
            " rows");
  BlockLayout layout{op.getBits(), std::min(matrix.blockSize, BlockLayout::largestSize),
                     bool(op.getZeroPoints())};
  Tensor rows = withRank(x, std::max<int64_t>(x.rank(), 2));
  Dims none(rows.rank(), 0);
  rows = pad(rows, none, join(ArrayRef(none).drop_back(), mod(-matrix.depth, layout.size)), 0);
  auto product =
      b.create<core::MatMulOp>(b.tensorType(F32, join(rows.shape().drop_back(), matrix.columns)),
                               rows.value(), matrix.words(layout).value());
  layout.attachTo(product);
  return withBias(b, op, reshape(b(product), join(x.shape().drop_back(), matrix.columns)));
}

Results gatherBlockQuantized(Builder &b, onnx::MicrosoftGatherBlockQuantizedOp op) {
  Tensor data = b[op.getData()], scales = b[op.getScales()], zeros = b[op.getZeroPoints()];
  int64_t gathered = data.axis(op.getGatherAxis()), blocked = data.axis(op.getQuantizeAxis());
  bool isBytes = data.type() == U8, isReal = isFloat(data.type());
  int64_t perByte = isBytes ? valuesPerByte(op.getBits()) : 1, last = data.rank() - 1;
  b.require(perByte == 1 || (blocked == last && gathered != last),
            "packed data must be quantised along its last axis, and gathered along another");
  requireSupported(!isReal || !zeros, "data of type ", data.type(), " takes no zero_points");

  Dims shape(data.shape());
  shape.back() *= perByte;
  Dim blockSize = op.getBlockSize();
  if (isReal && blockSize == 0)
    blockSize = max(shape[blocked], 1);
  else
    checkBlockSize(op.getBlockSize());
  Dims blocks = shape;
  blocks[blocked] = ceilDiv(shape[blocked], blockSize);
  if (isReal)
    scales = expand(scales, blocks);
  b.requireShape(scales, blocks, "scales");
  blocks.back() = ceilDiv(blocks.back(), perByte);
  if (zeros)
    b.requireShape(zeros, blocks, "zero_points");

  // Unlike in Gather, a position that is out of range gives zeros.
  Dim extent = shape[gathered];
  Tensor given = cast(b[op.getIndices()], I64), positions = where(given < 0, given + extent, given);
  b.require(either(less(0, extent), equal(given.size(), 0)), "cannot gather from the empty ", data);
  Tensor safe = clamp(positions, 0, extent - 1), isInside = equal(safe, positions);
  shape.erase(shape.begin() + gathered);
  shape.insert(shape.begin() + gathered, given.shape().begin(), given.shape().end());
  return b.compute(shape, [&](const Dims &index) {
    const Dim *own = index.begin() + gathered, *rest = own + given.rank();
    Index source(index.begin(), own);
    source.push_back(safe.at(Dims(own, rest)));
    source.append(rest, index.end());
    Index block = source;
    block[blocked] = blocked == gathered ? Operand(*source[blocked].tensor() / blockSize)
                                         : floorDiv(*source[blocked].dim(), blockSize);
    Tensor zero = zeros     ? packedAt(zeros, block, perByte)
                  : isBytes ? b.scalar(1 << (op.getBits() - 1))
                            : Tensor();
    return where(isInside.at(Dims(own, rest)),
                 dequantize(packedAt(data, source, perByte), scales.at(block), zero), 0);
  });
}

} // namespace nicolo::ops
