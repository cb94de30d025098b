// Takes the norms of a tile's inputs in one pass over its channels. To save work, neighboring
// windows are checked together, by the pixels that all of them contain.
#include "codegen/WinogradGuardCheck.h"

#include "codegen/Arithmetic.h"
#include "core/WinogradGuard.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {
namespace {

/// Along one axis: the windows from `firstOutput` on that all contain the inputs [begin, end).
struct Span {
  int64_t firstOutput, begin, end;
};

SmallVector<Span> listSpans(core::WinogradOp op, size_t axis) {
  // Only these taps are in the window for every phase of the stride.
  int64_t tapCount = std::max<int64_t>(
      shapeOf(op.getFilter())[axis + 1].constantTerm() / op.getStrides()[axis], 1);
  int64_t outputCount = op.getTile()[axis], windowCount = std::min<int64_t>(tapCount, 2);
  SmallVector<Span> spans;
  for (int64_t first = 0; first < outputCount; first += windowCount)
    spans.push_back({first, std::min(first + windowCount, outputCount) - 1, first + tapCount});
  return spans;
}

/// The pixels that some neighboring windows share.
struct SharedPixels {
  SmallVector<int64_t> indices;
  Dim isInResult;
};

} // namespace

Value emitGuardCheck(KernelEmitter &e, core::WinogradOp op, ArrayRef<Dim> outputCounts,
                     llvm::function_ref<Value(int64_t, const Dim &)> loadInput) {
  ArrayRef<Dim> shape = shapeOf(op.getTransformed());
  int64_t height = shape[1].constantTerm(), width = shape[2].constantTerm();
  SmallVector<SharedPixels> regions;
  for (const Span &rows : listSpans(op, 0))
    for (const Span &columns : listSpans(op, 1)) {
      SharedPixels &region = regions.emplace_back();
      region.isInResult =
          both(less(rows.firstOutput, outputCounts[0]), less(columns.firstOutput, outputCounts[1]));
      for (int64_t y : llvm::seq(rows.begin, rows.end))
        for (int64_t x : llvm::seq(columns.begin, columns.end))
          region.indices.push_back(y * width + x);
    }

  auto apply = [&](Fn fn, Value a, Value b) { return emitFunction(e, fn, F32, {a, b}); };
  auto add = [&](Value sum, Value term) { return sum ? apply(Fn::Add, sum, term) : term; };
  auto addProduct = [&](Value sum, Value a, Value b) -> Value {
    return sum ? e.make<math::FmaOp>(a, b, sum) : apply(Fn::Mul, a, b);
  };
  WinogradGuard layout{shape[3].constantTerm()};
  Value guard = e.memoryOf(op.getGuard());
  Dim channel = e.tracer.newIndex(shape[3])[0];
  // For each region its 1-norm and its squared 2-norm, and then the tile's squared 2-norm.
  Values norms(2 * regions.size() + 1,
               e.constant(VectorType::get(e.target.lanes(), e.typeOf(F32)), 0));
  norms = e.loops(channel, e.target.lanes(), norms, [&](ValueRange before) {
    Value termScale = e.load(guard, F32, layout.getTermScalesOffset() + channel),
          errorScale = e.load(guard, F32, WinogradGuard::getErrorScalesOffset() + channel);
    Values after(before);
    // Pixels that are in two regions count twice, which is on the safe side.
    Value tileSquares;
    SmallVector<bool> isCounted(height * width);
    for (auto [regionIndex, region] : llvm::enumerate(regions)) {
      Value magnitudes, squares;
      for (int64_t pixel : region.indices) {
        Value x = loadInput(pixel, channel);
        magnitudes = add(magnitudes, e.make<math::AbsFOp>(x));
        squares = addProduct(squares, x, x);
        isCounted[pixel] = true;
      }
      Value *sums = &after[2 * regionIndex];
      sums[0] = addProduct(sums[0], magnitudes, termScale);
      sums[1] = addProduct(sums[1], apply(Fn::Mul, squares, termScale), termScale);
      tileSquares = add(tileSquares, squares);
    }
    // A sum for each row keeps the chains of dependent instructions short.
    for (int64_t y : llvm::seq(height)) {
      Value squares;
      for (int64_t pixel : llvm::seq(y * width, (y + 1) * width))
        if (!isCounted[pixel]) {
          Value x = loadInput(pixel, channel);
          squares = addProduct(squares, x, x);
        }
      tileSquares = squares ? add(tileSquares, squares) : tileSquares;
    }
    after.back() = addProduct(after.back(), apply(Fn::Mul, tileSquares, errorScale), errorScale);
    return after;
  });

  for (Value &norm : norms)
    norm = reduceLanes(e, Fn::Add, F32, norm);
  auto square = [&](double value) { return e.real(e.typeOf(F32), value * value); };
  Value minSquare =
      addProduct(square(WinogradGuard::minNorm), norms.back(), square(WinogradGuard::minNormRatio));
  Value minTermCount = e.load(guard, F32, layout.getMinTermCountOffset());
  Value passes = e.condition(1);
  for (auto [regionIndex, region] : llvm::enumerate(regions)) {
    Value sumSquare = apply(Fn::Mul, norms[2 * regionIndex], norms[2 * regionIndex]);
    Value isLarge = apply(Fn::Less, minSquare, sumSquare),
          isSpread =
              apply(Fn::Less, apply(Fn::Mul, minTermCount, norms[2 * regionIndex + 1]), sumSquare);
    passes =
        e.make<arith::AndIOp>(passes, e.make<arith::OrIOp>(e.make<arith::AndIOp>(isLarge, isSpread),
                                                           e.condition(1 - region.isInResult)));
  }
  return passes;
}

} // namespace nicolo
