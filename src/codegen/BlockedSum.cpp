// Cuts a loop nest into blocks along the innermost loop at which it may exceed maxF32Additions.
#include "codegen/BlockedSum.h"

#include "codegen/Arithmetic.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {

Values sumInBlocks(Emitter &e, ArrayRef<Dim> index, int64_t laneCount, ValueRange zeros,
                   Emitter::Body step) {
  Dims outer = llvm::filter_to_vector<4>(index, [](const Dim &at) { return at != 0; }), inner;
  int64_t blockSize = maxF32Additions * laneCount;
  for (; !outer.empty() && extentOf(outer.back()).range().high <= blockSize; outer.pop_back()) {
    int64_t extent = std::max<int64_t>(extentOf(outer.back()).range().high, 1);
    blockSize =
        inner.empty() ? maxF32Additions / llvm::divideCeil(extent, laneCount) : blockSize / extent;
    inner.insert(inner.begin(), outer.back());
  }
  if (outer.empty())
    return e.loops(index, laneCount, zeros, step);

  Dim variable = outer.pop_back_val();
  const Dim &extent = extentOf(variable);
  auto sumBlock = [&](const Dim &begin) {
    Dim end = e.name(min(begin + blockSize, extent));
    if (inner.empty())
      return e.vectorLoop(variable, begin, end, laneCount, mod(extent, laneCount) == 0, zeros,
                          step);
    return e.loop(variable, begin, end, 1, zeros,
                  [&](ValueRange sums) { return e.loops(inner, laneCount, sums, step); });
  };
  auto convert = [&](ValueRange values, ElementType from, ElementType to) {
    return llvm::map_to_vector(values, [&](Value value) { return emitCast(e, value, from, to); });
  };
  // A dynamic extent is often short, and then its only block needs no conversions.
  Value hasBlocks = e.condition(outer.empty() ? less(blockSize, extent) : 1);
  size_t sumCount = zeros.size();
  // The totals in f64, and then the sums of the latest block.
  Values state = convert(zeros, F32, F64);
  llvm::append_range(state, zeros);
  state = e.loops(outer, 1, state, [&](ValueRange carried) {
    Dim begin = e.tracer.newVariable({0, maxExtent});
    return e.loop(begin, 0, extent, blockSize, carried, [&](ValueRange before) {
      Values sums = sumBlock(begin), totals = before.take_front(sumCount);
      auto addBlock = [&] {
        Values after = convert(sums, F32, F64);
        for (auto [sum, total] : llvm::zip(after, totals))
          sum = emitFunction(e, Fn::Add, F64, {total, sum});
        return after;
      };
      Values after =
          e.branch(hasBlocks, ValueRange(totals).getTypes(), addBlock, [&] { return totals; });
      after.append(sums);
      return after;
    });
  });
  return e.branch(
      hasBlocks, zeros.getTypes(),
      [&] { return convert(ValueRange(state).take_front(sumCount), F64, F32); },
      [&] { return Values(ValueRange(state).drop_front(sumCount)); });
}

} // namespace nicolo
