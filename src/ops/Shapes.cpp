// Operators that read or change shapes, and leave the elements in their order.
#include "ops/Axes.h"
#include "ops/Regions.h"

using namespace mlir;

namespace nicolo::ops {
namespace {

/// Returns `shape` after `removedCount` of its axes, among those for which `mayBeOne` holds, have
/// been removed. An extent that depends on which ones is unknown.
Dims getSqueezedShape(ArrayRef<Dim> shape, ArrayRef<bool> mayBeOne, int64_t removedCount) {
  return llvm::map_to_vector<4>(llvm::seq(std::ssize(shape) - removedCount), [&](int64_t index) {
    Dims candidates;
    for (int64_t removedBefore : llvm::seq_inclusive<int64_t>(0, removedCount))
      if (int64_t axis = index + removedBefore;
          llvm::count(mayBeOne.take_front(axis), true) >= removedBefore &&
          llvm::count(mayBeOne.drop_front(axis + 1), true) >= removedCount - removedBefore)
        candidates.push_back(shape[axis]);
    return llvm::all_equal(candidates) ? candidates.front() : Dim::unknown();
  });
}

/// Removes every axis of extent 1. With k dynamic extents that may be 1, k + 1 ranks are possible.
Value squeezeAll(Builder &b, const Tensor &x) {
  Dims shape;
  SmallVector<bool> mayBeOne;
  Dim oneCount = 0, areAllOne = 1, isNoneOne = 1;
  for (const Dim &extent : x.shape()) {
    Dim isOne = b.resolve(equal(extent, 1));
    if (isOne == 1)
      continue;
    shape.push_back(extent);
    mayBeOne.push_back(isOne != 0);
    oneCount += isOne;
    areAllOne = isOne == 0 ? areAllOne : both(areAllOne, isOne);
    isNoneOne = both(isNoneOne, 1 - isOne);
  }
  int64_t dynamicCount = llvm::count(mayBeOne, true);
  if (dynamicCount == 0)
    return reshape(x, shape).value();
  OpenTensor open{.alternatives = {}, .source = x.value()};
  for (int64_t count : llvm::seq_inclusive<int64_t>(0, dynamicCount))
    open.alternatives.push_back({count == 0              ? isNoneOne
                                 : count == dynamicCount ? areAllOne
                                                         : equal(oneCount, count),
                                 b.tensorType(x.type(), getSqueezedShape(shape, mayBeOne, count))});
  return b.regions->defineOpenTensor(
      b.call("squeeze", b.box(x), getUnrankedBoxType(b, x.type()))[0], std::move(open));
}

} // namespace

Results identity(Builder &b, onnx::IdentityOp op) { return b.lowered(op.getInput()); }

Results shape(Builder &b, onnx::ShapeOp op) {
  Tensor x = b[op.getData()];
  auto bound = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + x.rank() : at, 0, x.rank());
  };
  int64_t start = bound(op.getStart()), end = bound(op.getEnd().value_or(x.rank()));
  return b.vector(x.shape().slice(start, std::max(end, start) - start));
}

Results size(Builder &b, onnx::SizeOp op) { return b.scalar(b[op.getData()].size()); }

Results flatten(Builder &b, onnx::FlattenOp op) {
  Tensor x = b[op.getInput()];
  int64_t axis = op.getAxis() == x.rank() ? x.rank() : x.axis(op.getAxis());
  return reshape(x, {product(x.shape().take_front(axis)), product(x.shape().drop_front(axis))});
}

Results squeeze(Builder &b, onnx::SqueezeOp op) {
  Tensor x = b[op.getData()], given = b[op.getAxes()];
  Dims listed = given ? b.dims(given) : Dims();
  if (listed.empty())
    return squeezeAll(b, x);
  AxisList axes(b, listed, x.rank());
  for (int64_t axis : llvm::seq(x.rank()))
    b.require(either(1 - axes.contains(axis), equal(x.dim(axis), 1)), "cannot squeeze axis ", axis,
              " of ", x);
  return reshape(x, axes.removeFrom(x.shape()));
}

Results unsqueeze(Builder &b, onnx::UnsqueezeOp op) {
  Tensor x = b[op.getData()];
  Dims given = b.dims(b[op.getAxes()]);
  return reshape(x, AxisList(b, given, x.rank() + int64_t(given.size())).insertInto(x.shape()));
}

Results expand(Builder &b, onnx::ExpandOp op) {
  Tensor x = b[op.getInput()];
  return expand(x, broadcastShape(b, x.shape(), b.extents(b[op.getShape()])));
}

Results constantOfShape(Builder &b, onnx::ConstantOfShapeOp op) {
  Tensor value = op.getValue() ? b.constant(*op.getValue()) : b.scalar(0, ElementType::F32);
  return expand(reshape(value, {}), b.extents(b[op.getInput()]));
}

} // namespace nicolo::ops
