// Emits each micro-kernel once for a library. They take sizes and strides at run time, so that
// products of all shapes share them.
#include "codegen/MicroKernel.h"

#include "codegen/Arithmetic.h"
#include "codegen/DotProducts.h"
#include "core/Tensor.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace nicolo {
namespace {

/// A block of so few rows is one tile, which waits for memory. It prefetches its own weights, this
/// far ahead.
constexpr int64_t mostStreamingRows = 4, streamingLead = 4096;

/// Enough for such a tile, or for two higher tiles together, to prefetch as fast as each reads.
int64_t prefetchedLines(const TileShape &shape, bool streams = false) {
  return llvm::divideCeil(shape.rightRowBytes, streams ? 64 : 128);
}

/// One vector of a row of the right operand, in the type of the sums.
Value readColumns(Emitter &e, const TileShape &shape, Value row, int64_t vector) {
  int64_t lanes = shape.width / shape.vectors;
  Value stored = e.read(VectorType::get(lanes, e.typeOf(shape.rightType)),
                        e.advance(row, vector * lanes * byteWidth(shape.rightType)));
  return emitCast(e, stored, shape.rightType, shape.type);
}

class MicroKernel {
public:
  MicroKernel(Emitter &e, const TileShape &shape, int64_t rows)
      : e(e), shape(shape), rows(rows), lanes(shape.width / shape.vectors),
        count(rows * shape.vectors), type(shape.type),
        vector(VectorType::get(lanes, e.typeOf(type))),
        stride(shape.hasUnitStride ? shape.stepBytes
                                   : e.name(e.parameter(3), {INT64_MIN, INT64_MAX})),
        prefetchStep(e.name(e.parameter(8))) {
    for (int64_t row : llvm::seq(rows))
      left.push_back(e.read(e.pointerType(), e.advance(e.parameter(0), 8 * row)));
  }

  void emit() {
    Dim sumsRowBytes = e.name(e.parameter(9));
    auto address = [&](int64_t n) {
      return e.advance(e.advance(e.parameter(5), n / shape.vectors * sumsRowBytes),
                       n % shape.vectors * e.target.vectorBytes);
    };
    // A small tile keeps several sums for each place, so that none waits for its own last step.
    copies = std::clamp<int64_t>(8 / count, 1, shape.isPaired ? 2 : 4);
    int64_t unrolled = shape.isPaired ? 3 : copies;
    Values state(copies * count, e.constant(vector, 0));
    state.append({e.parameter(4), e.parameter(7)});

    Dim segment = e.tracer.newVariable({0, maxExtent}), k = e.tracer.newVariable({0, maxExtent});
    state = e.loop(segment, 0, e.name(e.parameter(2)), 1, state, [&](ValueRange outer) {
      auto word = [&](int64_t n) {
        return e.read(e.typeOf(ElementType::I64), e.advance(e.parameter(1), 16 * segment + 8 * n));
      };
      Dim start = e.name(word(0), {INT64_MIN, INT64_MAX}), steps = e.name(word(1)),
          whole = steps - mod(steps, unrolled);
      Values after = e.loop(k, 0, whole, unrolled, outer, [&](ValueRange values) {
        return shape.isPaired ? pairedSteps(start + k * stride, values)
                              : plainSteps(start + k * stride, values, unrolled);
      });
      Dim rest = e.tracer.newVariable({0, maxExtent});
      return unrolled == 1 ? after : e.loop(rest, whole, steps, 1, after, [&](ValueRange values) {
        return plainSteps(start + rest * stride, values, 1);
      });
    });
    for (int64_t n : llvm::seq(count))
      for (int64_t copy : llvm::seq<int64_t>(1, copies))
        state[n] = emitFunction(e, Fn::Add, type, {state[n], state[copy * count + n]});
    state.truncate(count);
    // Adding the earlier passes last keeps the error of a long sum near that of one pass.
    auto addEarlierPasses = [&] {
      return llvm::map_to_vector(llvm::seq(count), [&](int64_t n) {
        return emitFunction(e, Fn::Add, type, {state[n], e.read(vector, address(n))});
      });
    };
    Values totals = e.branch(e.condition(e.name(e.parameter(6))), SmallVector<Type>(count, vector),
                             addEarlierPasses, [&] { return state; });
    for (int64_t n : llvm::seq(count))
      e.write(totals[n], address(n));
  }

private:
  /// Loads the next row of the right operand. The state ends with its address and the prefetch's.
  Values nextColumns(Values &state) {
    Value &right = state.end()[-2], &prefetch = state.back();
    Values columns = llvm::map_to_vector(
        llvm::seq(shape.vectors), [&](int64_t n) { return readColumns(e, shape, right, n); });
    for (int64_t line = 0;
         line < prefetchedLines(shape, rows <= mostStreamingRows) && shape.prefetches; ++line)
      e.make<LLVM::Prefetch>(e.advance(prefetch, 64 * line), /*rw=*/0, /*hint=*/2, /*cache=*/1);
    right = e.advance(right, shape.rightRowBytes);
    prefetch = e.advance(prefetch, prefetchStep);
    return columns;
  }

  Value factor(int64_t row, const Dim &offset, int64_t step) {
    return e.splat(e.read(e.typeOf(type), e.advance(e.advance(left[row], offset), step * stride)),
                   lanes);
  }

  Values plainSteps(const Dim &offset, Values state, int64_t steps) {
    for (int64_t step : llvm::seq(steps)) {
      Values columns = nextColumns(state);
      for (int64_t row : llvm::seq(rows))
        for (Value x = factor(row, offset, step); auto [n, column] : llvm::enumerate(columns)) {
          Value &sum = state[step * count + row * shape.vectors + n];
          sum = isFloat(type) ? Value(e.make<vector::FMAOp>(x, column, sum))
                              : addDotProducts(e, x, column, sum);
        }
    }
    return state;
  }

  /// Each row's pair goes with the third step of a distant row, so that every unit has work.
  Values pairedSteps(const Dim &offset, Values state) {
    Values first = nextColumns(state), second = nextColumns(state), third = nextColumns(state);
    auto add = [&](int64_t row, int64_t n, Value a, Value b) {
      Value &sum = state[row * shape.vectors + n];
      sum = pinnedFma(a, b, sum);
    };
    for (int64_t row : llvm::seq(rows)) {
      Value x = factor(row, offset, 0), y = factor(row, offset, 1);
      for (int64_t n : llvm::seq(shape.vectors))
        add(row, n, e.make<arith::AddFOp>(x, second[n]), e.make<arith::AddFOp>(y, first[n]));
      int64_t other = (row + rows / 2) % rows;
      for (Value z = factor(other, offset, 2); int64_t n : llvm::seq(shape.vectors))
        add(other + (copies - 1) * rows, n, z, third[n]);
    }
    return state;
  }

  /// Only x86 CPUs pair their sums. Left to itself, LLVM reorders these steps and moves the sums
  /// from register to register, which loses all that pairing gains.
  Value pinnedFma(Value a, Value b, Value sum) {
    if (e.target.isEmulated)
      return e.make<vector::FMAOp>(a, b, sum);
    return e
        .make<LLVM::InlineAsmOp>(TypeRange(vector), ValueRange{a, b, sum}, "vfmadd231ps $2, $1, $0",
                                 "=v,v,v,0",
                                 /*has_side_effects=*/true, /*is_align_stack=*/false,
                                 LLVM::TailCallKind::None, nullptr, nullptr)
        .getRes();
  }

  Emitter &e;
  const TileShape &shape;
  int64_t rows, lanes, count, copies = 1;
  ElementType type; ///< of the sums
  VectorType vector;
  Dim stride, prefetchStep;
  Values left;
};

/// The micro-kernel for `rows` rows, which lie in `range`.
Value selectMicroKernel(KernelEmitter &e, const TileShape &shape, const Dim &rows, Range range) {
  Value function;
  for (int64_t count = range.low; count <= range.high; ++count) {
    std::string name = llvm::formatv("nicolo_tile_{0}x{1}_{2}{3}{4}", count, shape.vectors,
                                     nameOf(shape.rightType),
                                     shape.isPaired        ? "_paired"
                                     : shape.hasUnitStride ? ""
                                                           : "_strided",
                                     shape.prefetches ? "" : "_cached");
    if (ModuleOp module = e.kernels.newModule(e.builder.getContext(), name)) {
      Emitter inner(module, name, "ppiippipii", e.target);
      MicroKernel(inner, shape, count).emit();
    }
    Value address = e.functionAddress(name);
    function = function ? e.make<LLVM::SelectOp>(e.condition(equal(rows, count)), address, function)
                        : address;
  }
  return function;
}

/// The micro-kernels for the higher and the lower tiles of a block: with paired sums if the shape
/// has them, and then without. Only the heights that can occur for `range` rows are compiled.
Values selectMicroKernels(KernelEmitter &e, const TileShape &shape, const Dim &lower, Range range) {
  Range heights{shape.mostRows, 1};
  for (int64_t count = range.low; count <= std::min(range.high, range.low + 256); ++count) {
    EvenSplit split(count, shape.mostRows);
    heights = {std::min(heights.low, split.least.constantTerm()),
               std::max(heights.high, split.size(0).constantTerm())};
  }
  Values functions;
  for (TileShape variant = shape; functions.size() < (shape.isPaired ? 4 : 2);
       variant.isPaired = false)
    for (const Dim &height : {lower + 1, lower})
      functions.push_back(selectMicroKernel(e, variant, height, heights));
  return functions;
}

void widenRows(KernelEmitter &e, const TileShape &shape, const TileOperands &operands) {
  e.loop(0, operands.steps, [&](const Dim &step) {
    Value from = e.advance(operands.right, step * shape.rightRowBytes),
          to = e.advance(operands.widened, step * shape.sumsRowBytes());
    for (int64_t n : llvm::seq(shape.vectors))
      e.write(readColumns(e, shape, from, n), e.advance(to, n * e.target.vectorBytes));
  });
}

} // namespace

TileShape::TileShape(Value panels, const Target &target, bool isPaired)
    : rightType(elementOf(panels)), type(arithmeticType(rightType)), stepBytes(byteWidth(type)),
      width(shapeOf(panels).back().constantTerm()), vectors(width * stepBytes / target.vectorBytes),
      mostRows(target.tileRows(vectors)), rightRowBytes(width * byteWidth(rightType)),
      isPaired(isPaired) {}

void multiplyTiles(KernelEmitter &e, const TileShape &shape, const Dim &rows,
                   const TileOperands &operands,
                   llvm::function_ref<void(const Dim &, const Dim &, Value)> finish) {
  EvenSplit tiles(rows, shape.mostRows);
  tiles.least = e.name(tiles.least);
  Range given{std::max<int64_t>(rows.range().low, 1), rows.range().high};
  if (given.low > given.high)
    return;
  // From this many rows on, the tiles share one widening of narrow weights.
  int64_t many = operands.widened ? 3 * shape.mostRows + 1 : INT64_MAX;
  Values functions;
  Value right = operands.right;
  if (given.low < many)
    functions =
        selectMicroKernels(e, shape, tiles.least, {given.low, std::min(given.high, many - 1)});
  if (operands.widened && given.high >= many) {
    TileShape wide = shape;
    wide.rightType = shape.type;
    wide.rightRowBytes = shape.sumsRowBytes();
    Value widens = e.condition(lessEqual(many, rows));
    e.when(widens, [&] { widenRows(e, shape, operands); });
    right = e.make<LLVM::SelectOp>(widens, operands.widened, right);
    Values narrow =
        std::exchange(functions, selectMicroKernels(e, wide, tiles.least,
                                                    {std::max(given.low, many), given.high}));
    for (auto [function, other] : llvm::zip(functions, narrow))
      function = e.make<LLVM::SelectOp>(widens, function, other);
  }
  Dim streams = e.name(lessEqual(rows, mostStreamingRows), {0, 1});
  Dim share =
      e.name(select(streams, shape.rightRowBytes,
                    min(ceilDiv(shape.rightRowBytes, tiles.parts), 64 * prefetchedLines(shape))));
  auto multiplyTile = [&](const Dim &tile) {
    Dim top = e.name(tiles.start(tile));
    Value sums = e.advance(operands.sums, top * operands.sumsRowBytes);
    Value ahead = operands.prefetchesLeft
                      ? e.advance(e.read(e.pointerType(), e.advance(operands.rows, 8 * top)),
                                  2 * shape.stepBytes * shape.mostRows * operands.steps)
                      : e.advance(operands.right,
                                  select(streams, streamingLead,
                                         operands.steps * (shape.rightRowBytes + tile * share)));
    auto byHeight = [&](size_t first) -> Value {
      return e.make<LLVM::SelectOp>(e.condition(less(tile, tiles.larger)), functions[first],
                                    functions[first + 1]);
    };
    Values arguments{
        shape.isPaired ? e.make<LLVM::SelectOp>(operands.canPair(top, tiles.size(tile)),
                                                byHeight(0), byHeight(2))
                       : byHeight(0),
        e.advance(operands.rows, 8 * top),
        operands.segments,
        e.value(operands.segmentCount),
        e.value(operands.strideBytes),
        right,
        sums,
        e.value(operands.accumulates),
        ahead,
        e.value(operands.prefetchesLeft ? shape.stepBytes * shape.mostRows : share),
        e.value(operands.sumsRowBytes == 0 ? shape.sumsRowBytes() : operands.sumsRowBytes)};
    auto type =
        LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(e.builder.getContext()),
                                    llvm::to_vector(ValueRange(arguments).drop_front().getTypes()));
    e.make<LLVM::CallOp>(type, arguments);
    if (finish)
      finish(top, tiles.size(tile), sums);
  };
  e.loop(operands.share.first, min(operands.share.end, tiles.parts), [&](const Dim &tile) {
    if (operands.isNeeded)
      e.when(operands.isNeeded(tile), [&] { multiplyTile(tile); });
    else
      multiplyTile(tile);
  });
}

} // namespace nicolo
