// Small unsigned codes, packed along an axis into the bits of whole words.
#include "ops/Builder.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

using enum ElementType;

/// A group of codes is one number, of which they are the digits.
struct Grouping {
  int64_t radix, size, width;
  SmallVector<int64_t> powers;

  template <typename Op> explicit Grouping(Op op) {
    std::optional<int64_t> bits = op.getBits(), given = op.getRadix(), count = op.getGroupSize();
    requireSupported(bits ? !given && !count : given && count,
                     "give either bits, or both radix and group_size");
    requireSupported(!bits || (*bits >= 1 && *bits <= 8), "bits must be from 1 to 8");
    radix = bits ? 1 << *bits : *given;
    size = count.value_or(1);
    requireSupported(radix >= 2 && radix <= 256 && size > 0,
                     "radix must be from 2 to 256, and group_size positive");
    int64_t power = 1;
    while (std::ssize(powers) < size) {
      requireSupported(power <= INT64_MAX / radix,
                       "radix to the power of group_size must fit in int64");
      powers.push_back(std::exchange(power, power * radix));
    }
    width = std::bit_width(uint64_t(power - 1));
  }

  Tensor placeValues(Builder &b) const { return cast(b.vector(ArrayRef(powers)), U64); }
};

/// Reads the last axis as a stream of numbers of `from` bits, and cuts it into `count` of `to`
/// bits.
Tensor regroup(const Tensor &x, int64_t from, int64_t to, const Dim &count) {
  Graph &graph = x.graph();
  int64_t overlapping = from % to == 0 ? 1 : (to + from - 2) / from + 1;
  Dims shape = join(x.shape().drop_back(), Dims{count, overlapping});
  Tensor parts = graph.compute(shape, [&](const Dims &index) {
    Dim start = index.end()[-2] * to, source = floorDiv(start, from) + index.back();
    Tensor value = cast(x.atOr(join(ArrayRef(index).drop_back(2), source), 0), U64);
    // A negative amount wraps to one that shifts everything out.
    Tensor up = cast(graph.scalar(source * from - start), U64);
    return value << up | value >> (0 - up);
  });
  return squeeze(sum(parts, -1), -1) & int64_t(llvm::maskTrailingOnes<uint64_t>(to));
}

} // namespace

Results pack(Builder &b, onnx::PackOp op) {
  Grouping grouping(op);
  ElementType type = elementTypeFromOnnx(op.getOutputType());
  requireSupported(type == U8 || type == U32, "output_type must be UINT8 or UINT32");
  Tensor x = moveAxis(b[op.getX()], op.getAxis(), -1);
  Dim groups = ceilDiv(x.dim(-1), grouping.size);
  Dims before(x.rank(), 0), after(before);
  after.back() = groups * grouping.size - x.dim(-1);
  Tensor digits = reshape(pad(cast(x, U64), before, after, 0),
                          join(x.shape().drop_back(), Dims{groups, grouping.size}));
  Tensor numbers = squeeze(sum(digits * grouping.placeValues(b), -1), -1);
  Dim words = ceilDiv(groups * grouping.width, bitWidth(type));
  return moveAxis(cast(regroup(numbers, grouping.width, bitWidth(type), words), type), -1,
                  op.getAxis());
}

Results unpack(Builder &b, onnx::UnpackOp op) {
  Grouping grouping(op);
  Tensor x = moveAxis(b[op.getX()], op.getAxis(), -1);
  Dim count = b.extent(b.dim(b[op.getCount()])), groups = ceilDiv(count, grouping.size);
  Dim words = ceilDiv(groups * grouping.width, bitWidth(x.type()));
  b.require(equal(x.dim(-1), words), count, " codes take ", words, " words, not ", x.dim(-1));
  Tensor numbers = regroup(x, bitWidth(x.type()), grouping.width, groups);
  if (grouping.size > 1) {
    Tensor digits = unsqueeze(numbers, -1) / grouping.placeValues(b) % grouping.radix;
    numbers =
        slice(reshape(digits, join(x.shape().drop_back(), groups * grouping.size)), -1, 0, count);
  }
  return moveAxis(cast(numbers, U8), -1, op.getAxis());
}

} // namespace nicolo::ops
