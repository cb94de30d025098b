// Kernels that pool images within boxes, and that thin out overlapping boxes.
#include "Call.h"

#include <algorithm>
#include <cmath>

namespace nicolo::rt {
namespace {

/// No corner lies further from the origin, which bounds the work on one box.
constexpr int64_t farthest = 1 << 20;

/// One bin of one box. In each pair the vertical entry comes first.
template <typename T> struct Bin {
  const T *image;
  const int64_t *extents;
  int64_t channels;
  T start[2], end[2]; ///< of the box
  const int64_t *counts;
  int64_t place[2];
  T *result;

  const T *pixel(int64_t y, int64_t x) const { return image + (y * extents[1] + x) * channels; }
};

/// (image [n, h, w, c], boxes [r, 4], their images [r], bins [2], options) -> [r, bins..., c]
template <typename T, void Pool(const Bin<T> &, const int64_t *options)>
void poolBoxes(const Call &call) {
  const Value &x = *call.inputs[0];
  std::span corners = call.inputs[1]->elements<T>();
  std::span images = call.inputs[2]->elements<int64_t>();
  const int64_t *counts = call.inputs[3]->elements<int64_t>().data();
  const int64_t *options = call.inputs[4]->elements<int64_t>().data();
  for (int64_t image : images)
    if (image < 0 || image >= x.shape[0])
      call.fail("a box lies in image ", image, " of a batch of ", x.shape[0]);
  if (!std::ranges::all_of(corners, [](T at) { return std::abs(at) <= farthest; }))
    call.fail("a box's corners must be numbers within ", farthest, " pixels of the origin");

  const int64_t shape[] = {std::ssize(images), counts[0], counts[1], x.shape[3]};
  const Value &y = *(call.outputs[0] = newTensor(call.context, x.element_type, shape));
  if (y.elementCount() == 0)
    return;
  int64_t area = counts[0] * counts[1], imageSize = x.elementCount() / x.shape[0];
  call.parallel(shape[0] * area, 4 * y.elementCount(), 0, [&](int64_t task, void *) {
    const T *box = &corners[task / area * 4];
    T *result = static_cast<T *>(y.data) + task * shape[3];
    std::fill_n(result, shape[3], 0);
    Pool({static_cast<const T *>(x.data) + images[task / area] * imageSize,
          x.shape + 1,
          shape[3],
          {box[1], box[0]},
          {box[3], box[2]},
          counts,
          {task % area / counts[1], task % counts[1]},
          result},
         options);
  });
}

/// The evenly spaced samples of a bin along one axis.
template <typename T> class Samples {
public:
  /// The two pixels round a sample. Both weights are 0 outside the image.
  struct Pair {
    int64_t low, high;
    T lowWeight, highWeight;
    bool isOutside() const { return lowWeight + highWeight == 0; }
  };

  Samples(const Bin<T> &bin, int axis, int64_t ratio, bool isAtLeastOne)
      : last(bin.extents[axis] - 1) {
    T length = bin.end[axis] - bin.start[axis];
    size = (isAtLeastOne ? std::max<T>(length, 1) : length) / T(bin.counts[axis]);
    start = bin.start[axis] + T(bin.place[axis]) * size;
    count = ratio > 0 ? ratio : std::max<int64_t>(std::ceil(size), 0);
  }

  Pair operator[](int64_t number) const {
    T at = start + (T(number) + T(0.5)) * size / T(count);
    if (at < -1 || at > T(last + 1))
      return {};
    at = std::clamp<T>(at, 0, last);
    int64_t low = std::min(static_cast<int64_t>(at), last);
    return {low, std::min(low + 1, last), 1 - (at - T(low)), at - T(low)};
  }

  int64_t count;

private:
  int64_t last;
  T start, size;
};

/// The options: the sampling ratio, whether to take the maximum, and whether boxes are at least 1.
template <typename T> void alignBin(const Bin<T> &bin, const int64_t *options) {
  Samples<T> rows(bin, 0, options[0], options[2]), columns(bin, 1, options[0], options[2]);
  bool takesMax = options[1];
  T share = takesMax ? 1 : 1 / T(std::max<int64_t>(rows.count * columns.count, 1));
  T *__restrict result = bin.result;
  if (takesMax && rows.count > 0 && columns.count > 0)
    std::fill_n(result, bin.channels, -INFINITY);
  auto meetsZero = [&] {
    for (int64_t c = 0; takesMax && c < bin.channels; ++c)
      result[c] = std::max<T>(result[c], 0);
  };
  for (int64_t row = 0; row < rows.count; ++row) {
    auto y = rows[row];
    if (y.isOutside())
      meetsZero();
    for (int64_t column = 0; column < columns.count && !y.isOutside(); ++column) {
      auto x = columns[column];
      const T *p = bin.pixel(y.low, x.low), *q = bin.pixel(y.low, x.high);
      const T *r = bin.pixel(y.high, x.low), *s = bin.pixel(y.high, x.high);
      T above = y.lowWeight * share, below = y.highWeight * share;
      T wp = above * x.lowWeight, wq = above * x.highWeight;
      T wr = below * x.lowWeight, ws = below * x.highWeight;
      if (x.isOutside())
        meetsZero();
      else if (takesMax)
        for (int64_t c = 0; c < bin.channels; ++c)
          result[c] = std::max({result[c], wp * p[c], wq * q[c], wr * r[c], ws * s[c]});
      else
        for (int64_t c = 0; c < bin.channels; ++c)
          result[c] += wp * p[c] + wq * q[c] + wr * r[c] + ws * s[c];
    }
  }
}

/// An empty bin gives 0.
template <typename T> void maxOfBin(const Bin<T> &bin, const int64_t * /*options*/) {
  int64_t low[2], high[2];
  for (int axis : {0, 1}) {
    T start = std::round(bin.start[axis]);
    T size = std::max<T>(std::round(bin.end[axis]) - start + 1, 1) / T(bin.counts[axis]);
    auto inside = [&](T at) { return std::clamp<int64_t>(start + at, 0, bin.extents[axis]); };
    low[axis] = inside(std::floor(T(bin.place[axis]) * size));
    high[axis] = inside(std::ceil(T(bin.place[axis] + 1) * size));
    if (high[axis] <= low[axis])
      return;
  }
  std::fill_n(bin.result, bin.channels, -INFINITY);
  for (int64_t y = low[0]; y < high[0]; ++y)
    for (int64_t x = low[1]; x < high[1]; ++x)
      std::transform(bin.result, bin.result + bin.channels, bin.pixel(y, x), bin.result,
                     [](T a, T b) { return std::max(a, b); });
}

struct Box {
  float top, left, bottom, right;

  float area() const { return (bottom - top) * (right - left); }
  bool overlaps(const Box &other, float threshold) const {
    Box shared{std::max(top, other.top), std::max(left, other.left), std::min(bottom, other.bottom),
               std::min(right, other.right)};
    return shared.bottom > shared.top && shared.right > shared.left &&
           shared.area() / (area() + other.area() - shared.area()) > threshold;
  }
};

struct Scored {
  float score;
  int64_t box;
  /// Of equal scores, the earlier box wins.
  bool operator<(const Scored &other) const {
    return score != other.score ? score < other.score : box > other.box;
  }
};

/// Fills `kept` with the best boxes that overlap no better one, and the rest of it with -1.
void suppress(const Box *boxes, std::span<Scored> heap, float threshold, std::span<int64_t> kept) {
  std::make_heap(heap.begin(), heap.end());
  size_t count = 0;
  for (; !heap.empty() && count < kept.size(); heap = heap.first(heap.size() - 1)) {
    std::pop_heap(heap.begin(), heap.end());
    const Box &next = boxes[heap.back().box];
    if (std::ranges::none_of(kept.first(count),
                             [&](int64_t box) { return next.overlaps(boxes[box], threshold); }))
      kept[count++] = heap.back().box;
  }
  std::ranges::fill(kept.subspan(count), -1);
}

} // namespace

NICOLO_KERNEL(roi_align) {
  if (call.inputs[0]->element_type == NICOLO_FLOAT32)
    return poolBoxes<float, alignBin>(call);
  poolBoxes<double, alignBin>(call);
}

NICOLO_KERNEL(roi_max) {
  if (call.inputs[0]->element_type == NICOLO_FLOAT32)
    return poolBoxes<float, maxOfBin>(call);
  poolBoxes<double, maxOfBin>(call);
}

/// (ordered corners [n, boxes, 4], scores [n, classes, boxes], the most boxes for a class, the most
/// overlap, the score to beat) -> int64 [kept, 3]
NICOLO_KERNEL(non_max_suppression) {
  const Value &scores = *call.inputs[1];
  int64_t classes = scores.shape[1], count = scores.shape[2];
  int64_t most = std::clamp<int64_t>(call.integer(2), 0, count);
  int64_t lists = most > 0 ? scores.shape[0] * classes : 0;
  float overlap = call.inputs[3]->elements<float>()[0], bar = call.inputs[4]->elements<float>()[0];
  std::span kept = call.push<int64_t>(lists * most);
  call.parallel(lists, 4 * scores.elementCount(), count * int64_t(sizeof(Scored)),
                [&](int64_t list, void *scratch) {
                  const float *own = static_cast<const float *>(scores.data) + list * count;
                  auto *first = static_cast<Scored *>(scratch), *end = first;
                  for (int64_t box = 0; box < count; ++box)
                    if (!(own[box] <= bar) && !std::isnan(own[box]))
                      *end++ = {own[box], box};
                  suppress(static_cast<const Box *>(call.inputs[0]->data) + list / classes * count,
                           {first, end}, overlap, kept.subspan(list * most, most));
                });

  const int64_t shape[] = {std::ssize(kept) - std::ranges::count(kept, -1), 3};
  call.outputs[0] = newTensor(call.context, NICOLO_INT64, shape);
  auto *next = static_cast<int64_t *>(call.outputs[0]->data);
  for (int64_t at = 0; at < std::ssize(kept); ++at)
    if (kept[at] >= 0)
      for (int64_t entry : {at / most / classes, at / most % classes, kept[at]})
        *next++ = entry;
  nicolo_rt_pop(&call.context, kept.data());
}

} // namespace nicolo::rt
