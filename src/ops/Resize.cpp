// Resize, from a table of positions and weights for each axis.
#include "core/Access.h"
#include "ops/Builder.h"
#include "ops/Interpolation.h"

#include <numeric>

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo::ops {
namespace {

/// A position that comes from a rounded scale is a tie this near to one, as in ONNX Runtime.
constexpr double tieTolerance = 1e-6;

/// How one axis changes. The tensors are scalars.
struct Stretch {
  int64_t axis;
  Dim from, to;
  Tensor scale;
  Dim isExact = 1;             ///< whether the scale is to / from
  Tensor start = {}, end = {}; ///< of the region to crop, if there is one
  /// If `sizes` is given, the f64 integers of which `scale` is the rounded quotient.
  Tensor numerator = {}, denominator = {};
};

Tensor entry(const Tensor &list, size_t place) { return reshape(slice(list, 0, place, 1), {}); }

/// The type in which ONNX Runtime computes positions.
ElementType coordinateType(const Tensor &x) { return x.type() == F64 ? F64 : F32; }

void setRatio(Stretch &s, const Tensor &numerator, const Tensor &denominator, ElementType type) {
  s.numerator = numerator;
  s.denominator = denominator;
  s.scale = cast(max(numerator, 1), type) / cast(denominator, type);
}

void applyScale(Builder &b, Stretch &s, const Tensor &scale, ElementType type) {
  b.require(b.dim(scale > 0), "the scale of axis ", s.axis, " must be positive");
  s.scale = cast(scale, type);
  // A whole number of small binary steps leaves the size an expression of the input's.
  constexpr int64_t steps = 256;
  std::optional<SmallVector<double>> known = Graph::constantFloats(scale * steps);
  if (known && known->front() == std::floor(known->front()) && known->front() < INT32_MAX) {
    auto count = static_cast<int64_t>(known->front());
    int64_t common = std::gcd(count, steps);
    s.to = b.extent(floorDiv(s.from * (count / common), steps / common));
    s.isExact = count % steps == 0;
  } else {
    s.to = b.extent(b.dim(scale * s.from));
    s.isExact = b.dim(equal(scale, 1));
  }
}

void keepAspect(Builder &b, MutableArrayRef<Stretch> all, StringRef policy) {
  requireSupported(policy == "not_larger" || policy == "not_smaller",
                   "there is no keep_aspect_ratio_policy '", policy, "'");
  Tensor numerator, denominator;
  for (const Stretch &s : all) {
    if (!numerator)
      std::tie(numerator, denominator) = std::pair(s.numerator, s.denominator);
    Tensor own = s.numerator * denominator, best = numerator * s.denominator;
    Tensor isBetter = policy == "not_larger" ? own < best : own > best;
    numerator = where(isBetter, s.numerator, numerator);
    denominator = where(isBetter, s.denominator, denominator);
  }
  for (Stretch &s : all) {
    s.to = b.extent(b.dim(numerator * s.from / denominator + 0.5));
    setRatio(s, numerator, denominator, s.scale.type());
    s.isExact = b.dim(equal(numerator, denominator));
  }
}

SmallVector<Stretch> stretchesOf(Builder &b, onnx::ResizeOp op, const Tensor &x) {
  Tensor scales = b[op.getScales()], sizes = b[op.getSizes()], roi = b[op.getRoi()];
  ElementType type = coordinateType(x);
  Axes every = llvm::to_vector(llvm::seq(x.rank())), axes(op.getAxes().value_or(every));
  Dim count = normalizeAxes(axes, x.rank()).size();
  bool hasSizes = sizes && sizes.size() != 0;
  b.require(hasSizes ? equal(scales ? scales.size() : 0, 0) : Dim(bool(scales)),
            "Resize takes either scales or sizes");
  b.requireShape(hasSizes ? sizes : scales, count, hasSizes ? "the sizes" : "the scales");
  bool crops = roi && op.getCoordinateTransformationMode() == "tf_crop_and_resize";
  if (crops)
    b.requireShape(roi, 2 * count, "the region");

  Dims given = hasSizes ? b.extents(sizes) : Dims();
  SmallVector<Stretch> all;
  for (auto [place, axis] : llvm::enumerate(axes)) {
    Stretch s{x.axis(axis), x.dim(axis), {}, {}, {}};
    if (hasSizes) {
      s.to = given[place];
      setRatio(s, b.scalar(s.to, F64), b.scalar(max(s.from, 1), F64), type);
    } else {
      applyScale(b, s, entry(scales, place), type);
    }
    s.start = b.scalar(crops ? Operand(entry(roi, place)) : 0, type);
    s.end = b.scalar(crops ? Operand(entry(roi, axes.size() + place)) : 1, type);
    all.push_back(s);
  }
  if (hasSizes && op.getKeepAspectRatioPolicy() != "stretch")
    keepAspect(b, all, op.getKeepAspectRatioPolicy());
  for (const Stretch &s : all)
    b.require(either(less(0, s.from), equal(s.to, 0)), "cannot resize the empty axis ", s.axis,
              " of ", x);
  return all;
}

Dim isUnchanged(Builder &b, const Stretch &s) {
  Dim isWhole = b.dim(equal(s.start, 0) & equal(s.end, 1));
  return b.resolve(both(both(equal(s.from, s.to), s.isExact), isWhole));
}

/// The fractional position in the input of each position in the output. With `isRational`, each is
/// one f64 division of exact operands, so that an integer or a tie is exactly that.
Tensor coordinates(Builder &b, const Stretch &s, StringRef mode, bool isRational = false) {
  Tensor at = cast(b.iota(s.to), isRational ? F64 : s.scale.type());
  auto divideByScale = [&](const Tensor &x) {
    return isRational ? x * s.denominator / s.numerator : x / s.scale;
  };
  Dim last = s.from - 1;
  Tensor gaps = b.scalar(s.to - 1, at.type());
  if (mode == "asymmetric")
    return divideByScale(at);
  if (mode == "tf_half_pixel_for_nn")
    return divideByScale(at + 0.5);
  if (mode == "align_corners")
    return where(gaps > 0, at * last / gaps, 0);
  if (mode == "tf_crop_and_resize")
    return where(gaps > 0, s.start * last + at * (s.end - s.start) * last / gaps,
                 (s.start + s.end) * 0.5 * last);
  if (mode == "half_pixel_symmetric")
    return (divideByScale(2 * at - gaps) + last) * 0.5;
  Tensor centred = divideByScale(at + 0.5) - 0.5;
  if (mode == "pytorch_half_pixel")
    return where(b.scalar(s.to) > 1, centred, 0);
  requireSupported(mode == "half_pixel", "there is no coordinate_transformation_mode '", mode, "'");
  return centred;
}

Tensor rounded(const Tensor &at, StringRef mode, double tolerance) {
  Tensor below = floor(at);
  if (mode == "round_prefer_floor")
    return where(at - below > 0.5 + tolerance, below + 1, below);
  if (mode == "round_prefer_ceil")
    return where(at - below >= 0.5 - tolerance, below + 1, below);
  requireSupported(mode == "floor" || mode == "ceil", "there is no nearest_mode '", mode, "'");
  return mode == "floor" ? below : ceil(at);
}

/// How often each element appears in a row, if that is all that happens along the axis.
std::optional<int64_t> repeats(onnx::ResizeOp op, const Stretch &s) {
  StringRef mode = op.getCoordinateTransformationMode(), rounding = op.getNearestMode();
  bool isEven = mode == "asymmetric"
                    ? rounding == "floor"
                    : (mode == "half_pixel" || mode == "pytorch_half_pixel") &&
                          (rounding == "round_prefer_floor" || rounding == "round_prefer_ceil");
  std::optional<Dim> factor = exactDiv(s.to, s.from);
  return isEven && s.isExact == 1 && factor ? factor->constant() : std::nullopt;
}

Tensor nearest(Builder &b, onnx::ResizeOp op, const Tensor &x, ArrayRef<Stretch> all) {
  Dims shape(x.shape());
  Tensors tables;
  for (const Stretch &s : all) {
    shape[s.axis] = s.to;
    StringRef mode = op.getCoordinateTransformationMode();
    bool isRational = mode == "align_corners" || (s.numerator && mode != "tf_crop_and_resize");
    Tensor at = rounded(coordinates(b, s, mode, isRational), op.getNearestMode(),
                        isRational ? 0 : tieTolerance);
    tables.push_back(clamp(cast(at, I64), 0, s.from - 1));
  }
  return b.compute(shape, [&](const Dims &index) {
    Index source(index.begin(), index.end());
    for (auto [s, table] : llvm::zip(all, tables)) {
      std::optional<int64_t> factor = repeats(op, s);
      source[s.axis] =
          factor ? Operand(floorDiv(index[s.axis], *factor)) : table.at(Dims{index[s.axis]});
    }
    return x.at(source);
  });
}

/// One pass, along one axis.
Tensor filtered(Builder &b, onnx::ResizeOp op, const Tensor &x, const Stretch &s,
                ElementType type) {
  Taps taps =
      tapsAround(coordinates(b, s, op.getCoordinateTransformationMode()),
                 op.getMode() == "cubic" ? std::optional(op.getCubicCoeffA()) : std::nullopt,
                 op.getAntialias() ? min(s.scale, 1) : Tensor());
  if (op.getExcludeOutside())
    taps.weights = where(isWithin(taps.positions, s.from), taps.weights, 0);
  if (op.getExcludeOutside() || op.getAntialias()) {
    Tensor total = sum(taps.weights, 0);
    taps.weights = taps.weights / where(equal(total, 0), 1, total);
  }
  Tensor positions = clamp(taps.positions, 0, s.from - 1), weights = cast(taps.weights, type);
  auto term = [&](ArrayRef<Dim> index, const Dim &tap) {
    Dims place{tap, index[s.axis]};
    Index source(index.begin(), index.end());
    source[s.axis] = positions.at(place);
    return cast(x.at(source), type) * weights.at(place);
  };

  Dims shape(x.shape());
  shape[s.axis] = s.to;
  Dim count = positions.dim(0);
  if (count == 2 || count == 4)
    return b.compute(shape, [&](const Dims &index) {
      Tensor total = term(index, 0);
      for (int64_t tap = 1; tap < count.constantTerm(); ++tap)
        total = total + term(index, tap);
      return total;
    });
  Tensor terms = b.compute(join(shape, count), [&](const Dims &index) {
    return term(ArrayRef(index).drop_back(), index.back());
  });
  return squeeze(sum(terms, -1), -1);
}

Tensor interpolated(Builder &b, onnx::ResizeOp op, Tensor x, MutableArrayRef<Stretch> all) {
  ElementType given = x.type();
  requireSupported(isFloat(given) || isInteger(given), "cannot interpolate ", x);
  ElementType type = isFloat(given) ? arithmeticType(given) : bitWidth(given) < 32 ? F32 : F64;
  // A pass along the last axis gathers, so it goes where the tensor is smallest.
  // Where the sizes do not tell, antialiasing is a sign that it shrinks.
  auto turn = [&](const Stretch &s) {
    bool isOpen = s.axis > 1 && (!s.from.isConstant() || !s.to.isConstant());
    bool grows = isOpen ? !op.getAntialias() : nominal(s.to) > nominal(s.from);
    return std::pair(grows, grows ? -s.axis : s.axis);
  };
  llvm::sort(all, [&](const Stretch &p, const Stretch &q) { return turn(p) < turn(q); });
  for (const Stretch &s : all) {
    Dims shape(x.shape());
    shape[s.axis] = s.to;
    // Batches and channels that turn out to stay are neither copied nor mixed.
    Results passed = b.branch(
        s.axis < 2 && x.rank() > 2 ? isUnchanged(b, s) : 0,
        [&]() -> Results { return cast(x, type); },
        [&]() -> Results { return filtered(b, op, x, s, type); });
    x = reshape(b(passed[0]), shape);
  }
  if (isFloat(given))
    return x;
  double highest = given == U64 ? 0x1p64 : static_cast<double>(highestInteger(given));
  return cast(clamp(round(x), lowestInteger(given), highest), given);
}

} // namespace

Results resize(Builder &b, onnx::ResizeOp op) {
  Tensor x = b[op.getX()];
  StringRef mode = op.getMode(), transformation = op.getCoordinateTransformationMode();
  requireSupported(mode == "nearest" || mode == "linear" || mode == "cubic", "there is no mode '",
                   mode, "'");
  SmallVector<Stretch> all = stretchesOf(b, op, x);
  llvm::erase_if(all, [&](const Stretch &s) { return isUnchanged(b, s) == 1; });
  if (all.empty())
    return x;
  Tensor result = mode == "nearest" ? nearest(b, op, x, all) : interpolated(b, op, x, all);
  if (transformation != "tf_crop_and_resize")
    return result;
  for (const Stretch &s : all) {
    Dims shape(x.rank(), 1);
    shape[s.axis] = s.to;
    Tensor at = reshape(coordinates(b, s, transformation), shape);
    result = where((at < 0) | (at > s.from - 1), op.getExtrapolationValue(), result);
  }
  return result;
}

} // namespace nicolo::ops
