// Padding and output sizes of sliding windows.
#include "ops/WindowAttributes.h"

#include "core/ShapeError.h"

using namespace mlir;

namespace nicolo {
namespace {

/// less(0, extent), in terms of one symbol where that decides it. The extents of successive pools
/// then grow by a few atoms each, instead of doubling.
Dim isNonEmpty(const Dim &extent) {
  Dim witness = extent;
  extent.walk([&](const Dim &part) {
    if (part.atom()->kind == AtomKind::Size && extent.substitute(part, 0) == 0 &&
        extent.substitute(part, part + 1).range().low > 0)
      witness = part;
  });
  return less(0, witness);
}

} // namespace

Axes perAxis(StringRef name, std::optional<ArrayRef<int64_t>> list, size_t count, int64_t least) {
  if (!list || list->empty())
    return Axes(count, least);
  Message message(name, " must be ", count, " numbers from ", least, " to 2^31, not ",
                  Dims(list->begin(), list->end()));
  if (list->size() != count) // which follows from the input's rank
    throw ShapeError(message.symbolic);
  requireSupported(*llvm::min_element(*list) >= least && *llvm::max_element(*list) <= INT32_MAX,
                   message.symbolic);
  return Axes(*list);
}

Window WindowAttributes::windowOf(ArrayRef<Dim> size) const {
  if (!isSame() && autoPad != "VALID" && autoPad != "NOTSET" && !autoPad.empty())
    Graph::fail("there is no auto_pad '", autoPad, "'");
  size_t rank = size.size();
  Axes amounts = perAxis("pads", autoPad == "VALID" ? std::nullopt : pads, 2 * rank, 0);
  return {Dims(size),
          perAxis("strides", strides, rank, 1),
          perAxis("dilations", dilations, rank, 1),
          Dims(amounts.begin(), amounts.begin() + rank),
          {},
          Dims(amounts.begin() + rank, amounts.end())};
}

void requireKernelShape(const Tensor &filter, std::optional<ArrayRef<int64_t>> size) {
  if (size && !size->empty())
    filter.graph().requireShape(
        filter, join(filter.shape().take_front(2), Dims(size->begin(), size->end())), "the filter");
}

Window slide(const Tensor &x, ArrayRef<Dim> size, const WindowAttributes &attributes) {
  Graph &graph = x.graph();
  size_t rank = size.size();
  graph.require(x.rank() == int64_t(rank) + 2 && rank > 0, "a window of ", size, " does not fit ",
                x);
  bool isSame = attributes.isSame();
  Window window = attributes.windowOf(size);
  for (size_t axis = 0; axis < rank; ++axis) {
    graph.require(less(0, size[axis]), "a window cannot be ", size);
    Dim extent = x.dim(int64_t(axis) + 2), span = spanOf(window, axis);
    Dim stride = window.strides[axis], &before = window.before[axis], &after = window.after[axis];
    if (isSame) {
      Dim total = max((ceilDiv(extent, stride) - 1) * stride + span - extent, 0);
      before = floorDiv(total + (attributes.autoPad == "SAME_LOWER"), 2);
      after = total - before;
    }
    Dim room = extent + before + after - span, count = floorDiv(room, stride) + 1;
    if (isSame)
      count = ceilDiv(extent, stride);
    else if (attributes.ceilMode) // but no window starts in the padding behind
      count = min(ceilDiv(room, stride) + 1, ceilDiv(extent + before, stride));
    else if (Dim fullExtent = span - before - after;
             attributes.allowsPartialWindow && stride != 1 && lessEqual(fullExtent, 1) != 1) {
      // ONNX's shape inference and ONNX Runtime round room / stride toward zero.
      graph.require(less(-2 * stride, room), "a window of ", size, " does not fit ", x);
      Dim threshold = max(fullExtent - stride, 0);
      count = max(count, 1) * (threshold == 0 ? isNonEmpty(extent) : less(threshold, extent));
    }
    graph.require(lessEqual(0, count), "a window of ", size, " does not fit ", x);
    window.output.push_back(graph.extent(count));
  }
  return window;
}

Window slideFilter(const Tensor &x, const Tensor &filter, int64_t groups,
                   std::optional<ArrayRef<int64_t>> size, const WindowAttributes &attributes) {
  x.graph().require(x.rank() >= 3 && filter.rank() == x.rank() && groups > 0, "cannot convolve ", x,
                    " with ", filter);
  for (const Dim &fits :
       {equal(x.dim(1), filter.dim(1) * groups), equal(mod(filter.dim(0), groups), 0)})
    x.graph().require(fits, "cannot convolve ", x, " with ", filter, " in ", groups, " groups");
  requireKernelShape(filter, size);
  return slide(x, filter.shape().drop_front(2), attributes);
}

} // namespace nicolo
