// Operators on the boxes of object detection.
#include "ops/WindowAttributes.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo::ops {
namespace {

/// Calls a kernel that pools each of the `boxes`, [count, 4], into bins. It works channels-last.
Tensor pooledBoxes(Builder &b, StringRef kernel, const Tensor &x, const Tensor &boxes,
                   const Tensor &images, ArrayRef<int64_t> bins, ArrayRef<int64_t> options) {
  b.require(x.rank() == 4, "cannot pool boxes of ", x);
  b.require(either(less(0, x.dim(2) * x.dim(3)), equal(boxes.dim(0), 0)),
            "cannot pool boxes of the empty ", x);
  Axes size = perAxis("the pooled size", bins, 2, 1);
  Tensor result = b.call(kernel,
                         {moveAxis(widen(x), 1, -1), boxes, cast(images, I64),
                          b.vector(ArrayRef(size)), b.vector(options)},
                         b.tensorType(boxes.type(), {boxes.dim(0), size[0], size[1], x.dim(1)}))[0];
  return moveAxis(result, -1, 1);
}

} // namespace

Results roiAlign(Builder &b, onnx::RoiAlignOp op) {
  Tensor boxes = b[op.getRois()], images = b[op.getBatchIndices()];
  StringRef mode = op.getMode(), transformation = op.getCoordinateTransformationMode();
  bool isShifted = transformation == "half_pixel";
  requireSupported(mode == "avg" || mode == "max", "there is no mode '", mode, "'");
  requireSupported(isShifted || transformation == "output_half_pixel",
                   "there is no coordinate_transformation_mode '", transformation, "'");
  requireSupported(op.getSamplingRatio() >= 0 && op.getSamplingRatio() <= INT16_MAX,
                   "sampling_ratio cannot be ", op.getSamplingRatio());
  b.requireShape(boxes, {images.size(), 4}, "the boxes");
  return pooledBoxes(b, "roi_align", b[op.getX()],
                     boxes * op.getSpatialScale() - (isShifted ? 0.5 : 0.0), images,
                     {op.getOutputHeight(), op.getOutputWidth()},
                     {op.getSamplingRatio(), mode == "max", !isShifted});
}

Results maxRoiPool(Builder &b, onnx::MaxRoiPoolOp op) {
  Tensor rows = b[op.getRois()];
  b.requireShape(rows, {rows.dim(0), 5}, "the boxes");
  return pooledBoxes(b, "roi_max", b[op.getX()], slice(rows, 1, 1, 4) * op.getSpatialScale(),
                     slice(rows, 1, 0, 1), op.getPooledShape(), {});
}

Results nonMaxSuppression(Builder &b, onnx::NonMaxSuppressionOp op) {
  Tensor boxes = b[op.getBoxes()], scores = b[op.getScores()];
  b.require(scores.rank() == 3, "the scores must have three axes, but are ", scores);
  b.requireShape(boxes, {scores.dim(0), scores.dim(2), 4}, "the boxes");
  auto option = [&](Value given, const Operand &otherwise, ElementType type) {
    return given && b[given].size() != 0 ? reshape(b[given], {}) : b.scalar(otherwise, type);
  };
  Tensor overlap = option(op.getIouThreshold(), 0, F32);
  b.require(b.dim((overlap >= 0) & (overlap <= 1)), "iou_threshold must be from 0 to 1");
  requireSupported(op.getCenterPointBox() == 0 || op.getCenterPointBox() == 1,
                   "center_point_box must be 0 or 1");
  Tensor first = slice(boxes, 2, 0, 2), second = slice(boxes, 2, 2, 2);
  Tensor corners = op.getCenterPointBox() ? concat({first - second / 2, first + second / 2}, 2)
                                          : concat({min(first, second), max(first, second)}, 2);
  // Without a threshold every score counts, and none is at most NaN.
  return b.call("non_max_suppression",
                {corners, scores, option(op.getMaxOutputBoxesPerClass(), 0, I64), overlap,
                 option(op.getScoreThreshold(), NAN, F32)},
                b.tensorType(I64, {Dim::unknown(), 3}));
}

} // namespace nicolo::ops
