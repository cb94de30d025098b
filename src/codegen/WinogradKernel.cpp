// The kernel for a Winograd convolution.
//
// A task takes a block of tiles and one panel of output channels. The block's inputs are
// transformed once for all the panels that a thread takes in a row. Each point then has a GEMM of
// its own, and the output transform leads into the epilogue.
//
// A tile that fails the guard keeps its inputs untransformed, in the same scratch memory, and the
// same micro-kernel convolves them directly. Tiles are handled in groups: those that share one call
// of the micro-kernel, which do not depend on the number of threads.
#include "codegen/Arithmetic.h"
#include "codegen/Epilogue.h"
#include "codegen/Kernels.h"
#include "codegen/MicroKernel.h"
#include "codegen/WinogradGuardCheck.h"
#include "codegen/WinogradTransforms.h"
#include "core/Indexing.h"
#include "core/Windows.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {
namespace {

class WinogradKernel {
public:
  WinogradKernel(KernelEmitter &e, core::WinogradOp op)
      : e(e), op(op), tile(op.getFilter(), e.target), size(op.getTile()), strides(op.getStrides()),
        dilations(op.getDilations()), window{getFilterExtent(1), getFilterExtent(2)},
        high(countPoints(0)), wide(countPoints(1)), vertical(high, size[0]),
        horizontal(wide, size[1]), points(high * wide), outputCount(size[0] * size[1]),
        channels(shapeOf(op.getInput())[3].constantTerm()), panels(getFilterExtent(0)),
        directStepCount(window[0] * window[1] * getFilterExtent(3)),
        grid{shapeOf(op)[0], tilesAlong(0), tilesAlong(1)}, hasTransforms(op.getGuard()) {}

  void emit() {
    // A block's transformed inputs and sums should fit the cache, but a larger block reads the
    // weights less often, which matters more once those do not fit either.
    int64_t weightBytes = points * channels * panels * tile.rightRowBytes;
    int64_t maxTileCount = weightBytes > 2 * e.target.l2Bytes ? 54 : 24;
    EvenSplit blocks(product(grid), maxTileCount);
    allocate(maxTileCount);

    e.launch.kind = hasTransforms ? "winograd" : "product";
    e.launch.operations = 2 * product(grid) * shapeOf(op)[3] *
                          (hasTransforms ? points * channels : outputCount * directStepCount);
    e.launch.nanoseconds = floorDiv(e.launch.operations, 150);
    Dim parts = ceilDiv(blocks.size(0), tile.mostRows);
    e.shareUnits(
        blocks.parts * panels, parts, [&](const Dim &task, const KernelEmitter::Share &share) {
          Dim block = e.name(floorDiv(task, panels)), panel = e.name(mod(task, panels));
          Dim first = e.name(blocks.start(block)), count = blocks.size(block);
          count =
              e.name(count, product(grid).isConstant() ? count.range() : Range{1, maxTileCount});
          EvenSplit split(count, tile.mostRows);
          Dim from = e.name(min(share.first, split.parts)),
              to = e.name(min(share.end, split.parts));
          auto forEachGroup = [&](llvm::function_ref<void(const Group &)> body) {
            e.loop(from, to, [&](const Dim &index) {
              body({index, first, e.name(split.start(index)), e.name(split.start(index + 1))});
            });
          };
          e.unlessPrepared(
              linearize({block, from, to}, {blocks.parts, maxTileCount + 1, maxTileCount + 1}),
              [&] { forEachGroup([&](const Group &group) { prepareGroup(group); }); });
          if (hasTransforms)
            multiplyPoints(count, panel, share);
          forEachGroup([&](const Group &group) {
            convolveDirectly(group, panel);
            e.loop(group.begin, group.end, [&](const Dim &n) { finishTile(first, n, panel); });
          });
        });
  }

private:
  /// The tiles [begin, end) of the block that starts at the tile `blockStart`.
  struct Group {
    Dim index, blockStart, begin, end;
  };

  int64_t getFilterExtent(size_t axis) { return shapeOf(op.getFilter())[axis].constantTerm(); }
  int64_t countPoints(size_t axis) const {
    return size[axis] - 1 + int64_t(llvm::divideCeil(window[axis], strides[axis]));
  }

  /// With a dilation, the tiles of each of its phases lie between those of the others.
  Dim tilesAlong(size_t axis) {
    return ceilDiv(shapeOf(op)[axis + 1], size[axis] * dilations[axis]) * dilations[axis];
  }

  void allocate(int64_t maxTileCount) {
    int64_t storedTileCount = min(product(grid), maxTileCount).range().high;
    inputPitch = llvm::alignTo(4 * channels, 64);
    // The odd cache line keeps the points out of one another's cache sets.
    inputPlane = (storedTileCount * inputPitch) | 64;
    sumsPlane = (storedTileCount * tile.sumsRowBytes()) | 64;
    inputs = e.scratch(points * inputPlane);
    sums = e.scratch(points * sumsPlane);
    outputs = e.scratch(outputCount * tile.sumsRowBytes());
    sources = e.scratch(8 * points);
    zeros = e.scratch(inputPitch);
    rows = e.scratch(8 * maxTileCount);
    segments = e.scratch(16 * points);
    e.loop(0, inputPitch / 8, [&](const Dim &n) { e.write(e.value(0), e.advance(zeros, 8 * n)); });
    e.loop(0, maxTileCount, [&](const Dim &n) {
      e.write(e.advance(inputs, n * inputPitch), e.advance(rows, 8 * n));
    });
    e.loop(0, points, [&](const Dim &n) { writeSegment(segments, n, n * inputPlane, channels); });

    firstDirectRows = e.scratch(8 * maxTileCount);
    directRowCounts = e.scratch(8 * maxTileCount);
    needsTransforms = e.scratch(8 * maxTileCount);
    directRows = e.scratch(8 * maxTileCount * outputCount);
    directSums = e.scratch(tile.mostRows * outputCount * tile.sumsRowBytes());
    directSegments = e.scratch(16 * window[0] * window[1]);
    e.loop(0, window[0] * window[1], [&](const Dim &tap) {
      Dim y = floorDiv(tap, window[1]), x = mod(tap, window[1]);
      Dim point = floorDiv(y, strides[0]) * wide + floorDiv(x, strides[1]),
          phase = mod(y, strides[0]) * strides[1] + mod(x, strides[1]);
      writeSegment(directSegments, tap, point * inputPlane + 4 * phase * getFilterExtent(3),
                   getFilterExtent(3));
    });
  }

  void writeSegment(Value list, const Dim &index, const Dim &offset, int64_t stepCount) {
    e.store(e.value(offset), list, I64, 2 * index);
    e.store(e.value(stepCount), list, I64, 2 * index + 1);
  }

  /// The image, and the first output row and column, of a tile.
  Dims originOf(const Dim &number) {
    Dims place = delinearize(e.below(number, product(grid)), grid);
    for (auto [at, outputs, spacing] : llvm::zip(llvm::drop_begin(place), size, dilations))
      at = floorDiv(at, spacing) * spacing * outputs + mod(at, spacing);
    return llvm::map_to_vector<4>(place, [&](const Dim &at) { return e.name(at); });
  }

  /// The rows and columns of a tile's outputs that lie within the result.
  Dims countOutputs(const Dims &origin) {
    return llvm::map_to_vector<4>(llvm::seq(2), [&](int axis) {
      Dim remaining = ceilDiv(shapeOf(op)[axis + 1] - origin[axis + 1], dilations[axis]);
      return e.name(clamp(remaining, 0, size[axis]), {0, size[axis]});
    });
  }

  /// Applies a transform down each column and then along each row.
  template <typename Transform, typename Get, typename Put>
  void transformSquare(Transform transform, Get get, Put put) {
    SmallVector<Values> columns;
    for (int64_t x : llvm::seq(wide))
      columns.push_back(transform(e, vertical, llvm::map_to_vector(llvm::seq(high), [&](int64_t y) {
                                    return get(y * wide + x);
                                  })));
    int64_t number = 0;
    for (size_t y = 0; y < columns[0].size(); ++y)
      for (Value made :
           transform(e, horizontal,
                     llvm::map_to_vector(columns, [&](const Values &column) { return column[y]; })))
        put(number++, made);
  }

  /// The channels of an input of the tile at `origin`.
  Value inputAt(const Dims &origin, const Dim &down, const Dim &across) {
    ArrayRef<Dim> shape = shapeOf(op.getInput());
    Dim y = origin[1] + down * dilations[0] - op.getBefore()[0],
        x = origin[2] + across * dilations[1] - op.getBefore()[1];
    auto inside = [&](const Dim &at, const Dim &extent) {
      return e.condition(both(less(-1, at), less(at, extent)));
    };
    Value pixel = e.advance(e.memoryOf(op.getInput()), 4 * linearize({origin[0], y, x, 0}, shape));
    Value isInside = e.make<arith::AndIOp>(inside(y, shape[1]), inside(x, shape[2]));
    return e.make<LLVM::SelectOp>(isInside, pixel, zeros);
  }

  void forEachChannelVector(llvm::function_ref<void(const Dim &)> body) {
    Dim channel = e.tracer.newIndex(Dim(channels))[0];
    e.loops(channel, e.target.lanes(), {}, [&](ValueRange) {
      body(channel);
      return Values();
    });
  }

  void storeInput(Value vector, const Dim &tileIndex, const Dim &point) {
    Value start = e.advance(e.advance(inputs, tileIndex * inputPitch), 4 * e.lanes().first);
    e.write(vector, e.advance(start, point * inputPlane));
  }

  /// Transforms the tile's inputs if it passes the guard. Returns 1 if it does, and else 0.
  Dim transformTile(const Dims &origin, const Dim &tileIndex) {
    for (int64_t point : llvm::seq(points))
      e.write(inputAt(origin, point / wide, point % wide), e.advance(sources, 8 * point));
    auto loadInput = [&](int64_t point, const Dim &channel) {
      return e.load(e.read(e.pointerType(), e.advance(sources, 8 * point)), F32, channel);
    };
    Value passes = emitGuardCheck(e, op, countOutputs(origin), loadInput);
    e.when(passes, [&] {
      forEachChannelVector([&](const Dim &channel) {
        transformSquare(
            transformInputs, [&](int64_t point) { return loadInput(point, channel); },
            [&](int64_t point, Value vector) { storeInput(vector, tileIndex, point); });
      });
    });
    return e.name(emitCast(e, passes, Bool, I64), {0, 1});
  }

  /// Copies the tile's inputs, and appends a row for each of its outputs to the group's list.
  void copyTile(const Group &group, const Dim &tileIndex) {
    Dims origin = originOf(group.blockStart + tileIndex), counts = countOutputs(origin);
    e.loop(0, points, [&](const Dim &point) {
      Value source = inputAt(origin, floorDiv(point, wide), mod(point, wide));
      forEachChannelVector(
          [&](const Dim &channel) { storeInput(e.load(source, F32, channel), tileIndex, point); });
    });
    Dim firstRow = e.name(e.load(directRowCounts, I64, group.index));
    e.store(e.value(firstRow), firstDirectRows, I64, tileIndex);
    e.store(e.value(firstRow + product(counts)), directRowCounts, I64, group.index);
    e.loop(0, counts[0], [&](const Dim &y) {
      e.loop(0, counts[1], [&](const Dim &x) {
        Dim row = group.begin * outputCount + firstRow + y * counts[1] + x;
        e.write(e.advance(inputs, (y * wide + x) * inputPlane + tileIndex * inputPitch),
                e.advance(directRows, 8 * row));
      });
    });
  }

  void prepareGroup(const Group &group) {
    Dim n = e.tracer.newVariable({0, maxExtent}), tileCount = group.end - group.begin;
    Values passCount = e.loop(n, group.begin, group.end, 1, e.value(0), [&](ValueRange before) {
      Dim passes = hasTransforms ? transformTile(originOf(group.blockStart + n), n) : 0;
      e.store(e.value(-passes), firstDirectRows, I64, n);
      return Values{e.value(e.name(before[0]) + passes)};
    });
    // The GEMMs of the points cost the same however few tiles pass, and their transforms about a
    // quarter more. Together they must not cost more than convolving those tiles directly.
    Dim isWorthwhile =
        e.name(either(equal(e.name(passCount[0]), tileCount),
                      less(5 * points * channels * tileCount,
                           4 * outputCount * directStepCount * e.name(passCount[0]))),
               {0, 1});
    e.store(e.value(isWorthwhile), needsTransforms, I64, group.index);
    e.store(e.value(0), directRowCounts, I64, group.index);
    e.loop(group.begin, group.end, [&](const Dim &tileIndex) {
      Dim isTransformed = both(isWorthwhile, less(getFirstDirectRow(tileIndex), 0));
      e.when(e.condition(1 - isTransformed), [&] { copyTile(group, tileIndex); });
    });
  }

  /// -1 for a tile that is transformed.
  Dim getFirstDirectRow(const Dim &tileIndex) {
    return e.name(e.load(firstDirectRows, I64, tileIndex), {-1, maxExtent});
  }

  void multiplyPoints(const Dim &tileCount, const Dim &panel, const KernelEmitter::Share &share) {
    auto isNeeded = [&](const Dim &groupIndex) {
      return e.condition(e.name(e.load(needsTransforms, I64, groupIndex)));
    };
    e.loop(0, points, [&](const Dim &point) {
      Value right = e.advance(e.memoryOf(op.getTransformed()),
                              (panel * points + point) * channels * tile.rightRowBytes);
      multiplyTiles(e, tile, tileCount,
                    {.rows = rows,
                     .segments = e.advance(segments, 16 * point),
                     .segmentCount = 1,
                     .steps = channels,
                     .strideBytes = 4,
                     .right = right,
                     .sums = e.advance(sums, point * sumsPlane),
                     .sumsRowBytes = tile.sumsRowBytes(),
                     .share = share,
                     .isNeeded = isNeeded});
    });
  }

  /// One pass for each row of the window keeps its weights in the cache.
  void convolveDirectly(const Group &group, const Dim &panel) {
    Value rowCount = e.load(directRowCounts, I64, group.index);
    int64_t stepCount = directStepCount / window[0];
    e.when(e.condition(e.name(rowCount)), [&] {
      e.loop(0, window[0], [&](const Dim &y) {
        Value right = e.advance(e.memoryOf(op.getFilter()),
                                (panel * window[0] + y) * stepCount * tile.rightRowBytes);
        multiplyTiles(e, tile, e.name(rowCount, {1, tile.mostRows * outputCount}),
                      {.rows = e.advance(directRows, 8 * group.begin * outputCount),
                       .segments = e.advance(directSegments, 16 * y * window[1]),
                       .segmentCount = window[1],
                       .steps = stepCount,
                       .strideBytes = 4,
                       .right = right,
                       .sums = directSums,
                       .sumsRowBytes = tile.sumsRowBytes(),
                       .accumulates = y});
      });
    });
  }

  void transformSums(const Dim &tileIndex) {
    Type vector = VectorType::get(e.target.lanes(), e.typeOf(F32));
    e.loop(0, tile.vectors, [&](const Dim &part) {
      Value from = e.advance(sums, tileIndex * tile.sumsRowBytes() + part * e.target.vectorBytes),
            to = e.advance(outputs, part * e.target.vectorBytes);
      transformSquare(
          transformOutputs,
          [&](int64_t point) { return e.read(vector, e.advance(from, point * sumsPlane)); },
          [&](int64_t pixel, Value sum) {
            e.write(sum, e.advance(to, pixel * tile.sumsRowBytes()));
          });
    });
  }

  void finishTile(const Dim &blockStart, const Dim &tileIndex, const Dim &panel) {
    Dims origin = originOf(blockStart + tileIndex), counts = countOutputs(origin);
    Dim firstRow = getFirstDirectRow(tileIndex), isTransformed = less(firstRow, 0);
    if (hasTransforms)
      e.when(e.condition(isTransformed), [&] { transformSums(tileIndex); });
    Value start = e.make<LLVM::SelectOp>(e.condition(isTransformed), outputs,
                                         e.advance(directSums, firstRow * tile.sumsRowBytes()));
    Dim columnCount = e.name(select(isTransformed, size[1], counts[1]));
    ArrayRef<Dim> shape = shapeOf(op);
    e.loop(0, counts[0], [&](const Dim &y) {
      e.loop(0, counts[1], [&](const Dim &x) {
        Dims row{e.below(origin[0], shape[0]), e.below(origin[1] + y * dilations[0], shape[1]),
                 e.below(origin[2] + x * dilations[1], shape[2])};
        emitEpilogue(e,
                     {op, e.advance(start, (y * columnCount + x) * tile.sumsRowBytes()),
                      panel * tile.width, tile.width},
                     row);
      });
    });
  }

  KernelEmitter &e;
  core::WinogradOp op;
  TileShape tile;
  ArrayRef<int64_t> size; ///< of a tile of outputs
  ArrayRef<int64_t> strides, dilations;
  std::array<int64_t, 2> window;
  int64_t high, wide; ///< of a tile of inputs
  WinogradAxis vertical, horizontal;
  int64_t points, outputCount, channels, panels;
  int64_t directStepCount; ///< the terms of one output
  Dims grid;               ///< images, and tiles down and across
  bool hasTransforms;
  int64_t inputPitch = 0, inputPlane = 0, sumsPlane = 0;
  Value inputs, sums, outputs, sources, zeros, rows, segments;
  Value firstDirectRows;                  ///< for each tile
  Value directRowCounts, needsTransforms; ///< for each group
  Value directRows, directSums, directSegments;
};

} // namespace

void emitWinogradKernel(KernelEmitter &e, core::WinogradOp op) { WinogradKernel(e, op).emit(); }

} // namespace nicolo
