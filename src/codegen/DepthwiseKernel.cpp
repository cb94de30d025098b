// The kernel for a depthwise convolution, with the 1x1 convolution that expands its input.
//
// A task is one output row of a strip of columns, for one panel of channels. The input rows that
// the filter covers lie in a ring with their zero padding, so the filter itself has no edge cases,
// and each task brings in only the rows that the one before it did not. An expansion writes
// straight into the ring, and its large result is never stored.
//
// The channels may be in groups that fit a vector. Each input is then spread over its group's
// lanes.
#include "codegen/Arithmetic.h"
#include "codegen/Epilogue.h"
#include "codegen/Kernels.h"
#include "codegen/Product.h"
#include "core/Windows.h"

using namespace mlir;

namespace nicolo {
namespace {

/// A thread keeps to a band of this many rows until it has done all its channels.
constexpr int64_t mostBandRows = 32;
/// A longer row of taps is a loop.
constexpr int64_t mostUnrolledTaps = 7;

class DepthwiseKernel {
public:
  DepthwiseKernel(KernelEmitter &e, core::DepthwiseOp op)
      : e(e), op(op), in(shapeOf(op.getInput())), out(shapeOf(op)), strides(op.getStrides()),
        dilations(op.getDilations()), high(shapeOf(op.getFilter())[1].constantTerm()),
        wide(shapeOf(op.getFilter())[2].constantTerm()),
        members(shapeOf(op.getFilter())[3].constantTerm()),
        width(shapeOf(op.getFilter())[4].constantTerm()), ringRows((high - 1) * dilations[0] + 1),
        pixelBytes(4 * width) {
    int64_t fitting =
        (e.target.l1Bytes * 3 / 2 / ringRows / pixelBytes - inputsFor(1)) / strides[1] + 1;
    stripColumns = std::clamp<int64_t>(fitting, 16, 128) / 8 * 8;
    if (std::optional<int64_t> columns = out[2].constant(); columns && *columns > 0) {
      int64_t strips = llvm::divideCeil(*columns, stripColumns);
      int64_t each = llvm::divideCeil(*columns, strips), groups = llvm::divideCeil(each, 8);
      pixels = llvm::divideCeil(each, groups);
      stripColumns = groups * pixels;
    }
    ringPitch = (inputsFor(stripColumns) * pixelBytes) | 64;
  }

  void emit(core::ProductOp expansionOp) {
    if (expansionOp) {
      expansion.emplace(e, expansionOp, inputsFor(stripColumns));
      countProduct(e, expansionOp);
    }
    ring = e.scratch(ringRows * ringPitch);
    sums = e.scratch(stripColumns * pixelBytes);
    Dim bands = ceilDiv(out[1], mostBandRows), bandRows = ceilDiv(out[1], bands);
    Dims units{out[0], bands, ceilDiv(out[2], stripColumns), shapeOf(op.getFilter())[0]};
    e.launch.kind = expansion ? "expand+depthwise" : "depthwise";
    e.launch.tasks = product(units) * bandRows;
    e.launch.operations += 2 * product(out) * high * wide * members;
    e.launch.nanoseconds += floorDiv(product(out) * (high * wide * members + 8), 64);

    e.loop(floorDiv(e.firstTask, bandRows), ceilDiv(e.endTask, bandRows), [&](const Dim &unit) {
      Dims place = delinearize(unit, units);
      image = e.below(place[0], out[0]);
      firstColumn = e.name(place[2] * stripColumns);
      columns = units[2] == 1 ? out[2] : e.name(min(out[2] - firstColumn, stripColumns));
      panel = e.name(place[3]);
      Dim shift = (place[1] - unit) * bandRows;
      Dim begin = e.name(max(e.firstTask, unit * bandRows) + shift);
      Dim end = e.name(min(min(e.endTask, (unit + 1) * bandRows) + shift, out[1]));
      e.loop(begin, end, [&](const Dim &y) {
        // Rows count from the top of the padding.
        Dim kept = less(begin, y) * std::max<int64_t>(ringRows - strides[0], 0);
        e.loop(y * strides[0] + kept, y * strides[0] + ringRows,
               [&](const Dim &row) { bringIn(row); });
        filterRow(y);
        e.loop(0, columns, [&](const Dim &x) {
          emitEpilogue(e, {op, e.advance(sums, x * pixelBytes), panel * width, width},
                       {image, e.below(y, out[1]), e.below(firstColumn + x, out[2])});
        });
      });
    });
  }

private:
  int64_t inputsFor(int64_t outputs) const {
    return (outputs - 1) * strides[1] + (wide - 1) * dilations[1] + 1;
  }
  Value ringRow(const Dim &row) { return e.advance(ring, mod(row, ringRows) * ringPitch); }

  void bringIn(const Dim &row) {
    Value start = ringRow(row);
    Dim y = row - op.getBefore()[0], left = firstColumn * strides[1] - op.getBefore()[1];
    Dim all = inputsFor(stripColumns), isInside = both(less(-1, y), less(y, in[1]));
    Dim from = e.name(clamp(-left, 0, all)),
        count = e.name(isInside * (clamp(in[2] - left, from, all) - from), {0, all.constantTerm()});
    Value zero = e.constant(VectorType::get(width, e.typeOf(ElementType::F32)), 0);
    for (const auto &[begin, end] : {std::pair<Dim, Dim>(0, from), {from + count, all}})
      e.loop(begin, end, [&](const Dim &x) { e.write(zero, e.advance(start, x * pixelBytes)); });
    // Without this branch, what depends on the row alone would be read for the padding too.
    e.when(e.condition(count),
           [&] { computeInputs(e.advance(start, from * pixelBytes), y, left + from, count); });
  }

  void computeInputs(Value start, const Dim &y, const Dim &left, const Dim &count) {
    auto pixel = [&](const Dim &n) {
      return Dims{image, e.below(y, in[1]), e.below(left + n, in[2])};
    };
    auto keep = [&](const Dim &n, const Dims &index, const Dim &channel) {
      e.store(e.element(op.getInput(), index), start, ElementType::F32,
              (n - panel) * width + channel);
    };
    if (!expansion) {
      e.loop(0, count, [&](const Dim &n) {
        Dim channel = e.tracer.newIndex(in[3])[0];
        Dims index = join(pixel(n), channel);
        emitPanel(e, channel, panel * width, width, [&] { keep(n, index, channel); });
      });
      return;
    }
    auto leading = [&](const Dim &n) {
      return join(Dims(expansion->batchShape.size(), 0), pixel(n));
    };
    expansion->beginBlock(count, [&](const Dim &n) { return expansion->leftRow(leading(n)); });
    expansion->multiply(0, panel, [&](const Dim &n, const Sums &expanded) {
      emitEpilogue(e, expanded, leading(n), op.getInput(),
                   [&](const Dims &index, const Dim &channel) { keep(n, index, channel); });
    });
  }

  /// Filters `pixels` outputs of one vector of channels at a time, which share their loads.
  void filterRow(const Dim &y) {
    int64_t lanes = e.target.lanes();
    Type vector = VectorType::get(lanes, e.typeOf(ElementType::F32));
    int64_t unrolled = wide <= mostUnrolledTaps ? wide : 1;
    Dim parts = min(ceilDiv(in[3] - panel * width, lanes), width / lanes);
    auto addTaps = [&](const Dim &x, const Dim &part, const Dim &down, const Dim &across,
                       Values totals) {
      Value inputs =
          e.advance(ringRow(y * strides[0] + down * dilations[0]),
                    (x * strides[1] + across * dilations[1]) * pixelBytes + part * lanes * 4);
      Value weights = e.advance(e.memoryOf(op.getFilter()),
                                ((panel * high + down) * wide + across) * members * pixelBytes +
                                    part * lanes * 4);
      std::map<int64_t, SmallVector<std::pair<int64_t, int64_t>>> uses;
      for (int64_t pixel : llvm::seq(pixels))
        for (int64_t tap : llvm::seq(unrolled))
          uses[pixel * strides[1] + tap * dilations[1]].emplace_back(pixel, tap);
      for (int64_t member : llvm::seq(members)) {
        Values taps = llvm::map_to_vector(llvm::seq(unrolled), [&](int64_t tap) {
          return e.read(vector, e.advance(weights, (tap * members + member) * pixelBytes));
        });
        auto spread = llvm::map_to_vector(
            llvm::seq(lanes), [&](int64_t lane) { return lane - lane % members + member; });
        for (const auto &[column, pairs] : uses) {
          Value input = e.read(vector, e.advance(inputs, column * pixelBytes));
          if (members > 1)
            input = e.make<vector::ShuffleOp>(input, input, spread);
          for (auto [pixel, tap] : pairs)
            totals[pixel] = e.make<vector::FMAOp>(input, taps[tap], totals[pixel]);
        }
      }
      return totals;
    };
    e.loop(0, ceilDiv(columns, pixels), [&](const Dim &group) {
      e.loop(0, parts, [&](const Dim &part) {
        Values totals(pixels, e.constant(vector, 0));
        if (unrolled == wide && high * members <= mostUnrolledTaps) {
          for (int64_t down : llvm::seq(high))
            totals = addTaps(group * pixels, part, down, 0, totals);
        } else {
          Dims shape{high, wide / unrolled}, tap = e.tracer.newIndex(shape);
          totals = e.loops(tap, 1, totals, [&](ValueRange carried) {
            return addTaps(group * pixels, part, tap[0], tap[1], carried);
          });
        }
        for (auto [pixel, total] : llvm::enumerate(totals))
          e.write(total, e.advance(e.advance(sums, group * pixels * pixelBytes + part * lanes * 4),
                                   pixel * pixelBytes));
      });
    });
  }

  KernelEmitter &e;
  core::DepthwiseOp op;
  std::optional<Product> expansion;
  ArrayRef<Dim> in, out;
  ArrayRef<int64_t> strides, dilations;
  int64_t high, wide;     ///< the filter's size
  int64_t members, width; ///< the channels in a group, and in a panel
  int64_t ringRows, pixelBytes, ringPitch = 0;
  int64_t stripColumns = 0, pixels = 8;
  Value ring, sums;
  Dim image, firstColumn, columns, panel; ///< of the present task
};

} // namespace

void emitDepthwiseKernel(KernelEmitter &e, core::DepthwiseOp op, core::ProductOp expansion) {
  DepthwiseKernel(e, op).emit(expansion);
}

} // namespace nicolo
