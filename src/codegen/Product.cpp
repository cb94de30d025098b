// Addresses the operands of a product, and blocks its sum for the cache.
#include "codegen/Product.h"

#include "core/Windows.h"

using namespace mlir;

namespace nicolo {

Product::Product(KernelEmitter &e, core::ProductOp op, int64_t mostRows, bool isLeftInRows)
    : op(op), batchShape(shapeOf(op).take_front(op.getBatchRank())),
      rowShape(shapeOf(op).drop_front(op.getBatchRank()).drop_back()),
      panels(shapeOf(op.getRhs())[op.getBatchRank()]),
      tile(op.getRhs(), e.target, bool(op.getBalance())), e(e),
      leftBytes(byteWidth(elementOf(op.getLhs()))),
      depth(floorDiv(product(shapeOf(op.getLhs()).take_back(summedRank(op))),
                     tile.stepBytes / leftBytes)),
      read{depth} {
  if (!isLeftInRows)
    describeLeft();
  if (tile.isPaired)
    paired.emplace(e, op, depth.constantTerm(), mostRows);
  else if (!isLeftInRows)
    read = given;
  tile.hasUnitStride = read.stride == 1;
  int64_t passDepth = e.target.l2Bytes / 4 / tile.sumsRowBytes();
  together = tile.isPaired ? 3 : 1;
  if (BlockLayout::of(op)) {
    together = blocks.emplace(e, op, depth, passDepth).layout.size;
    tile.rightType = tile.type = ElementType::F32;
  }
  pieces = {max(ceilDiv(read.run, together), 1), passDepth / together};
  passes = {max(product(read.tapShape) * pieces.parts, 1),
            max(floorDiv(passDepth, max(read.run, 1)), 1)};
  if (tile.rightType != tile.type)
    widened = e.scratch(min(depth, passDepth) * tile.sumsRowBytes());
  listSegments();
  pointers = e.scratch(8 * mostRows);
  ownSums = e.scratch(tile.sumsRowBytes() * (passes.parts == 1 ? tile.mostRows : mostRows));
}

Dim Product::Layout::tapOffset(const Dim &tap) const {
  Dim offset = 0;
  for (auto [position, step] : llvm::zip(delinearize(tap, tapShape), tapStrides))
    offset += position * step;
  return offset;
}

void Product::describeLeft() {
  Dims index = e.tracer.newIndex(shapeOf(op.getLhs()));
  Dim offset = traceViews(op.getLhs(), index).offset;
  for (const Dim &variable : llvm::reverse(ArrayRef(index).take_back(summedRank(op)))) {
    if (variable == 0)
      continue;
    Dim step = offset.coefficient(variable).value();
    if (given.run == 1)
      given.stride = step;
    if (given.tapShape.empty() && step == given.stride * given.run) {
      given.run *= extentOf(variable);
    } else {
      given.tapShape.insert(given.tapShape.begin(), extentOf(variable));
      given.tapStrides.insert(given.tapStrides.begin(), step);
    }
  }
  given.run = floorDiv(given.run, tile.stepBytes / leftBytes);
}

Dim Product::pieceStart(const Dim &piece) const {
  return min(pieces.start(piece) * together, read.run);
}

void Product::listSegments() {
  Dims shape{product(read.tapShape), pieces.parts};
  segments = e.scratch(16 * product(shape));
  e.loop(0, product(shape), [&](const Dim &segment) {
    Dims place = delinearize(segment, shape);
    Dim start = pieceStart(place[1]);
    e.write(e.value(leftBytes * read.tapOffset(place[0]) + tile.stepBytes * start * read.stride),
            e.advance(segments, 16 * segment));
    e.write(e.value(pieceStart(place[1] + 1) - start), e.advance(segments, 16 * segment + 8));
  });
}

Value Product::leftRow(ArrayRef<Dim> leading) {
  Source source = traceViews(op.getLhs(), join(leading, Dims(summedRank(op), 0)));
  return e.advance(e.memoryOf(source.value), leftBytes * source.offset);
}

void Product::beginBlock(const Dim &count, llvm::function_ref<Value(const Dim &)> start,
                         const std::optional<Dim> &key) {
  rows = count;
  auto prepare = [&] {
    e.loop(0, count, [&](const Dim &row) {
      e.write(paired ? paired->row(row) : start(row), e.advance(pointers, 8 * row));
    });
    if (blocks)
      e.loop(0, count * lessEqual(count, BlockWeights::fewRows), [&](const Dim &row) {
        blocks->prepareRow(row, e.read(e.pointerType(), e.advance(pointers, 8 * row)));
      });
    if (paired)
      paired->prepare(count, [&](const Dim &row, auto visit) {
        Value first = start(row);
        e.loop(0, product(given.tapShape), [&](const Dim &tap) {
          visit({e.advance(first, 4 * given.tapOffset(tap)), given.stride, given.run,
                 tap * given.run});
        });
      });
  };
  key ? e.unlessPrepared(*key, prepare) : prepare();
}

void Product::multiply(const Dim &batch, const Dim &panel, Finish finish) {
  auto inTiles = [&] {
    multiply(batch, panel, ownSums, passes.parts == 1 ? 0 : tile.sumsRowBytes(), finish);
  };
  if (!blocks)
    return inTiles();
  Dim isFew = lessEqual(rows, BlockWeights::fewRows);
  Dim row = e.tracer.newVariable({0, maxExtent});
  Values needsTiles =
      e.loop(row, 0, rows * isFew * equal(share.first, 0), 1, e.condition(1 - isFew),
             [&](ValueRange before) {
               Value isInaccurate = blocks->multiplyRow(
                   row, e.read(e.pointerType(), e.advance(pointers, 8 * row)), panel, ownSums);
               finish(row, {op, ownSums, panel * tile.width, tile.width});
               return Values{e.make<arith::OrIOp>(before[0], isInaccurate)};
             });
  e.when(needsTiles[0], inTiles);
}

void Product::multiplyInto(const Dim &batch, const Dim &panel, Value sums, const Dim &rowBytes) {
  multiply(batch, panel, sums, rowBytes, {});
}

void Product::multiply(const Dim &batch, const Dim &panel, Value sums, const Dim &rowBytes,
                       Finish finish) {
  auto stepsBefore = [&](const Dim &segment) {
    return floorDiv(segment, pieces.parts) * read.run + pieceStart(mod(segment, pieces.parts));
  };
  bool prefetchesLeft =
      !paired && nominal(batchShape) == 1 && nominal(rowShape) > 256 &&
      nominal(panels * depth * tile.rightRowBytes) <= double(e.target.l2Bytes) / 8;
  e.loop(0, passes.parts, [&](const Dim &number) {
    Dim pass = passes.parts == 1 ? 0 : number;
    Dim first = passes.start(pass),
        count = min(passes.size(pass), product(read.tapShape) * pieces.parts);
    Dim from = passes.parts == 1 ? 0 : e.name(stepsBefore(first));
    Dim to = passes.parts == 1 ? depth : e.name(stepsBefore(first + count));
    Value right = blocks
                      ? blocks->widen(panel, from, to)
                      : e.advance(e.memoryOf(op.getRhs()),
                                  ((batch * panels + panel) * depth + from) * tile.rightRowBytes);
    auto canPair = [&](const Dim &top, const Dim &height) { return paired->canPair(top, height); };
    auto finishTile = [&](const Dim &top, const Dim &height, Value own) {
      Value isPaired = paired ? canPair(top, height) : Value();
      e.loop(0, height * equal(pass + 1, passes.parts), [&](const Dim &row) {
        finish(top + row, {op, e.advance(own, tile.sumsRowBytes() * row), panel * tile.width,
                           tile.width, paired ? paired->correction(top + row, isPaired) : nullptr});
      });
    };
    TileOperands operands{pointers,
                          e.advance(segments, 16 * first),
                          count,
                          to - from,
                          tile.stepBytes * read.stride,
                          right,
                          sums,
                          rowBytes,
                          pass,
                          prefetchesLeft,
                          canPair,
                          share,
                          widened};
    if (finish)
      multiplyTiles(e, tile, rows, operands, finishTile);
    else
      multiplyTiles(e, tile, rows, operands);
  });
}

void countProduct(KernelEmitter &e, core::ProductOp op) {
  ArrayRef<Dim> shape = shapeOf(op), packed = shapeOf(op.getRhs());
  Dim steps = product(shapeOf(op.getLhs()).take_back(summedRank(op)));
  Dim columns = product(packed.take_front(op.getBatchRank() + 1)) * packed.back();
  Dim rows = product(shape.drop_front(op.getBatchRank()).drop_back());
  e.launch.nanoseconds +=
      floorDiv(columns * (rows + 8) * (steps * byteWidth(elementOf(op.getLhs())) + 64), 400);
  e.launch.operations += 2 * product(shape) * steps;
}

} // namespace nicolo
