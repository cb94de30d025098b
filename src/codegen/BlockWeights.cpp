// Decodes block-quantised weights. A code is masked where it lies in its word, with no shift, and
// the power of two that this leaves goes into the other factor.
#include "codegen/BlockWeights.h"

#include "codegen/Arithmetic.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {

/// How far ahead of the decoder the weights are fetched, to cover the latency of memory.
constexpr int64_t prefetchBytes = 4096;

/// A block's sum errs by about 4 * 2^-24 of the zero point times the sum of the row's magnitudes.
/// That may be 1e-4 of the magnitude of the terms.
constexpr double minTermRatio = 0x1p-22 / 1e-4;

BlockWeights::BlockWeights(KernelEmitter &e, core::ProductOp op, const Dim &depth,
                           int64_t mostWidened)
    : layout(BlockLayout::of(op).value()), e(e),
      rowBytes(4 * shapeOf(op.getRhs()).back().constantTerm()),
      vectors(rowBytes / e.target.vectorBytes), blocks(floorDiv(depth, layout.size)),
      reals(VectorType::get(e.target.lanes(), e.typeOf(F32))), integers(reals.clone(e.typeOf(I32))),
      memory(e.memoryOf(op.getRhs())), widened(e.scratch(min(depth, mostWidened) * rowBytes)),
      rowSums(e.scratch(8 * fewRows * blocks)) {}

Value BlockWeights::blockAt(const Dim &panel, const Dim &block) {
  return e.advance(memory, (panel * blocks + block) * layout.rows() * rowBytes);
}

Values BlockWeights::rowOf(Value block, const Dim &row, Type type) {
  Value start = e.advance(block, row * rowBytes);
  for (int64_t line = 0; line < rowBytes; line += 64)
    e.make<LLVM::Prefetch>(e.advance(start, prefetchBytes + line), /*rw=*/0, /*hint=*/3,
                           /*cache=*/1);
  return llvm::map_to_vector(llvm::seq(vectors), [&](int64_t n) {
    return e.read(type, e.advance(start, n * e.target.vectorBytes));
  });
}

Values BlockWeights::negatedZeros(Value block) {
  if (!layout.hasZeros)
    return Values(vectors, e.constant(reals, -(1 << (layout.bits - 1))));
  return llvm::map_to_vector(rowOf(block, 1, reals),
                             [&](Value zero) -> Value { return e.make<arith::NegFOp>(zero); });
}

/// The last code holds the sign bit, and so is shifted after all.
Value BlockWeights::decode(Value words, int64_t place) {
  int64_t shift = place * layout.bits, mask = ((int64_t(1) << layout.bits) - 1) << shift;
  return e.make<arith::SIToFPOp>(
      reals, place + 1 == layout.perWord()
                 ? Value(e.make<arith::ShRUIOp>(words, e.constant(integers, shift)))
                 : e.make<arith::AndIOp>(words, e.constant(integers, mask)));
}

Value BlockWeights::weightOf(int64_t place) {
  return e.real(reals, place + 1 == layout.perWord() ? 1 : std::exp2(-place * layout.bits));
}

void BlockWeights::prepareRow(const Dim &rowIndex, Value row) {
  e.loop(0, blocks, [&](const Dim &block) {
    Dim step = e.tracer.newIndex(Dim(layout.size))[0];
    Values sums = e.loops(step, e.target.lanes(), Values(2, e.constant(reals, 0)),
                          [&](ValueRange before) -> Values {
                            Value x = e.load(row, F32, block * layout.size + step);
                            return {e.make<arith::AddFOp>(before[0], x),
                                    e.make<arith::AddFOp>(before[1], e.make<math::AbsFOp>(x))};
                          });
    for (auto [index, sum] : llvm::enumerate(sums))
      e.store(reduceLanes(e, Fn::Add, F32, sum), rowSums, F32,
              2 * (rowIndex * blocks + block) + index);
  });
}

Value BlockWeights::multiplyRow(const Dim &rowIndex, Value row, const Dim &panel, Value sums) {
  Value zero = e.constant(reals, 0);
  int64_t lanes = e.target.lanes();
  Dim block = e.tracer.newVariable({0, maxExtent}), word = e.tracer.newVariable({0, maxExtent});
  // For each vector its sums, and then by how much their terms exceed what the error requires.
  Values totals = e.loop(block, 0, blocks, 1, Values(2 * vectors, zero), [&](ValueRange before) {
    Value start = blockAt(panel, block), factors = e.advance(row, 4 * layout.size * block);
    // Two sums for each column, so that none waits for its own last step.
    auto addWord = [&](ValueRange carried) {
      Values state = carried, words = rowOf(start, layout.firstCodeRow() + word, integers);
      Value own = e.advance(factors, 4 * layout.perWord() * word);
      for (int64_t place : llvm::seq(layout.perWord())) {
        Value x = e.splat(e.read(e.typeOf(F32), e.advance(own, 4 * place)), lanes);
        x = e.make<arith::MulFOp>(x, weightOf(place));
        for (int64_t n : llvm::seq(vectors)) {
          Value &sum = state[2 * n + place % 2];
          sum = e.make<math::FmaOp>(x, decode(words[n], place), sum);
        }
      }
      return state;
    };
    Values state =
        e.loop(word, 0, layout.size / layout.perWord(), 1, Values(2 * vectors, zero), addWord);
    Values scales = rowOf(start, 0, reals), zeros = negatedZeros(start), after = before;
    auto loadRowSum = [&](int64_t index) {
      return e.splat(e.load(rowSums, F32, 2 * (rowIndex * blocks + block) + index), lanes);
    };
    Value rowSum = loadRowSum(0),
          threshold = e.make<arith::MulFOp>(loadRowSum(1), e.real(reals, -minTermRatio));
    for (int64_t n : llvm::seq(vectors)) {
      Value raw = e.make<arith::AddFOp>(state[2 * n], state[2 * n + 1]);
      Value centered = e.make<math::FmaOp>(zeros[n], rowSum, raw);
      Value margin = e.make<math::FmaOp>(e.make<math::AbsFOp>(zeros[n]), threshold,
                                         e.make<math::AbsFOp>(centered));
      after[n] = e.make<math::FmaOp>(centered, scales[n], before[n]);
      after[vectors + n] =
          e.make<math::FmaOp>(margin, e.make<math::AbsFOp>(scales[n]), before[vectors + n]);
    }
    return after;
  });
  for (int64_t n : llvm::seq(vectors))
    e.write(totals[n], e.advance(sums, n * e.target.vectorBytes));
  Value margins =
      e.joined(llvm::map_to_vector(llvm::seq(llvm::PowerOf2Ceil(vectors)),
                                   [&](size_t n) { return totals[vectors + n % vectors]; }));
  return anyLane(e, e.make<arith::CmpFOp>(arith::CmpFPredicate::ULT, margins,
                                          e.constant(margins.getType(), 0)));
}

Value BlockWeights::widen(const Dim &panel, const Dim &from, const Dim &to) {
  e.loop(0, floorDiv(to - from, layout.size), [&](const Dim &block) {
    Value start = blockAt(panel, floorDiv(from, layout.size) + block);
    Values scales = rowOf(start, 0, reals), zeros = negatedZeros(start);
    e.loop(0, layout.size / layout.perWord(), [&](const Dim &word) {
      Values words = rowOf(start, layout.firstCodeRow() + word, integers);
      Value rows = e.advance(widened, (block * layout.size + word * layout.perWord()) * rowBytes);
      for (int64_t place : llvm::seq(layout.perWord()))
        for (int64_t n : llvm::seq(vectors)) {
          Value centred = e.make<math::FmaOp>(decode(words[n], place), weightOf(place), zeros[n]);
          e.write(e.make<arith::MulFOp>(centred, scales[n]),
                  e.advance(rows, place * rowBytes + n * e.target.vectorBytes));
        }
    });
  });
  return widened;
}

} // namespace nicolo
