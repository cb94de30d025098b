// Rewrites 3-D convolutions as 2-D ones, for which there are faster algorithms.
#include "core/Access.h"
#include "core/Windows.h"
#include "passes/Ancestors.h"
#include "passes/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace nicolo {
namespace {

struct Volume {
  Tensor x, filter;
  core::ConvOp op;

  Dim output(size_t axis) { return shapeOf(op)[axis + 1]; }
  /// Whether each output reads just its own position of this spatial axis.
  bool isIdle(int64_t axis) {
    return filter.dim(axis) == 1 && op.getStrides()[axis] == 1 && op.getBefore()[axis] == 0 &&
           output(axis) == x.dim(axis + 1);
  }

  /// The convolution of planes whose two axes slide as `axis` and the next one do.
  Tensor planar(const Tensor &planes, const Tensor &weights, size_t axis, const Dim &width) {
    Dims shape{planes.dim(0), output(axis), width, filter.dim(-1)};
    Tensor result = x.graph().emit<core::ConvOp>(
        elementOf(op), shape, planes.value(), weights.value(), op.getBefore().slice(axis, 2),
        op.getStrides().slice(axis, 2), op.getDilations().slice(axis, 2), op.getGroups());
    return x.graph().emit<core::ReshapeOp>(elementOf(op), shapeOf(op), result.value());
  }

  /// Each frame is an image, with the frames that its window covers as further channels.
  Tensor byFrames() {
    Tensor frames = x;
    if (!isIdle(0))
      frames = x.graph().compute(
          {x.dim(0), output(0), x.dim(2), x.dim(3), filter.dim(0), x.dim(4)}, [&](const Dims &i) {
            Dim frame = i[1] * op.getStrides()[0] + i[4] * op.getDilations()[0] - op.getBefore()[0];
            return x.atOr(Dims{i[0], frame, i[2], i[3], i[5]}, 0);
          });
    Dims images{x.dim(0) * output(0), x.dim(2), x.dim(3), filter.dim(0) * x.dim(4)};
    Dims weights{filter.dim(1), filter.dim(2), filter.dim(0) * filter.dim(3), filter.dim(4)};
    return planar(reshape(frames, images), reshape(moveAxis(filter, 0, 2), weights), 1, output(2));
  }

  /// A window in time alone sees each frame as one row.
  Tensor byRows() {
    Dim pixels = x.dim(2) * x.dim(3);
    return planar(reshape(x, {x.dim(0), x.dim(1), pixels, x.dim(4)}), squeeze(filter, 2), 0,
                  pixels);
  }

  Tensor flattened() {
    if (nominal(x.dim(4)) < 8) // too few channels to fill the transforms' vectors
      return {};
    if (isIdle(0))
      return byFrames();
    if (isIdle(1) && isIdle(2))
      return byRows();
    // The copy pays where Winograd's algorithm then saves most of the multiplications.
    auto isDense = [&](int64_t axis) {
      return filter.dim(axis) == 3 && op.getStrides()[axis] == 1 && op.getDilations()[axis] == 1;
    };
    bool pays = op.getGroups() == 1 && isDense(1) && isDense(2) && nominal(filter.dim(0)) <= 3 &&
                nominal(filter.dim(4)) >= 32;
    return pays ? byFrames() : Tensor();
  }
};

} // namespace

void flattenVolumes(ModuleOp module) {
  Constants constants;
  auto isBytes = [](Operation *op) { return byteWidth(elementOf(op->getResult(0))) == 1; };
  rewriteOps(module, [&](Graph &graph, Operation *op) {
    auto conv = dyn_cast<core::ConvOp>(op);
    // Quantised convolutions are faster as they are.
    if (!conv || conv.getStrides().size() != 3 || elementOf(conv) != ElementType::F32 ||
        !constants.contains(conv.getFilter()) || descendsFrom(conv.getFilter(), isBytes))
      return Tensor();
    return Volume{graph(conv.getInput()), graph(conv.getFilter()), conv}.flattened();
  });
}

} // namespace nicolo
