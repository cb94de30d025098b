// Computes vectors along one loop and stores them along another, by transposing in registers.
#include "codegen/Arithmetic.h"
#include "codegen/LoopNest.h"

using namespace mlir;

namespace nicolo {
namespace {

class Tiles {
public:
  Tiles(KernelEmitter &e, const LoopNest &nest)
      : e(e), nest(nest), outer(nest.loops[*nest.vectorised]), inner(nest.loops.back()),
        lanes(nest.lanes), bits(nest.type == ElementType::Bool ? ElementType::U8 : nest.type),
        rowBytes(lanes * byteWidth(bits)), first(e.lanes().first),
        active(e.lanes().mask ? e.name(min(outer.extent - first, lanes)) : lanes),
        memory(e.stack(std::max<int64_t>(lanes, 8) * rowBytes)) {}

  /// The few elements of each lane follow one another in the result.
  void interleave() {
    int64_t count = inner.extent.constantTerm();
    Values rows = computeRows(0, count, count);
    rows.resize(llvm::PowerOf2Ceil(count), rows[0]);
    Value all = e.joined(rows);
    for (int64_t row : llvm::seq(count)) {
      auto mask = llvm::map_to_vector(llvm::seq(row * lanes, (row + 1) * lanes),
                                      [&](int64_t n) { return n % count * lanes + n / count; });
      store(e.make<vector::ShuffleOp>(all, all, mask), 0, row * lanes,
            min(active * count - row * lanes, lanes));
    }
  }

  void transpose() {
    Dim start = e.tracer.newVariable({0, maxExtent});
    e.loop(start, 0, inner.extent, lanes, {}, [&](ValueRange) {
      Dim count = mod(inner.extent, lanes) == 0 ? lanes : e.name(min(inner.extent - start, lanes));
      Values columns = transposed(computeRows(start, count, lanes));
      auto directly = [&] {
        for (auto [lane, column] : llvm::enumerate(columns))
          store(column, lane, start, e.target.hasCheapMasks ? count : lanes);
        return Values();
      };
      auto inLoop = [&] {
        for (auto [lane, column] : llvm::enumerate(columns))
          e.write(column, e.advance(memory, lane * rowBytes));
        e.loop(0, active, [&](const Dim &lane) { store(readRow(lane), lane, start, count); });
        return Values();
      };
      Dim isWhole = both(equal(active, lanes), e.target.hasCheapMasks ? 1 : equal(count, lanes));
      if (isWhole.isConstant())
        return isWhole == 1 ? directly() : inLoop();
      return e.branch(e.condition(isWhole), {}, directly, inLoop);
    });
  }

private:
  /// `room` vectors, of which the first `count` are those of the last loop from `start` on.
  Values computeRows(const Dim &start, const Dim &count, int64_t room) {
    auto row = [&] { return emitBitcast(e, e.splat(nest.element(e), lanes), bits); };
    Values rows;
    if (nest.isCheap) {
      for (int64_t n : llvm::seq(room))
        e.round(inner.variable, start + min(n, count - 1), [&] { rows.push_back(row()); });
      return rows;
    }
    e.loop(inner.variable, start, start + count, 1, {}, [&](ValueRange) {
      e.write(row(), e.advance(memory, (inner.variable - start) * rowBytes));
      return Values();
    });
    for (int64_t n : llvm::seq(room))
      rows.push_back(e.make<LLVM::FreezeOp>(readRow(n)));
    return rows;
  }

  Value readRow(const Dim &row) {
    return e.read(VectorType::get(lanes, e.typeOf(bits)), e.advance(memory, row * rowBytes));
  }

  /// Each step swaps one bit of the registers' numbers with one of the lanes'. Where any shuffle of
  /// two registers is one instruction, short rows share a register, which saves steps.
  Values transposed(ArrayRef<Value> rows) {
    int64_t sharing =
        e.target.hasCheapMasks ? std::clamp<int64_t>(e.target.vectorBytes / rowBytes, 1, lanes) : 1;
    int64_t count = lanes / sharing, width = lanes * sharing;
    Values registers = llvm::map_to_vector(
        llvm::seq(count), [&](int64_t n) { return e.joined(rows.slice(n * sharing, sharing)); });
    auto shuffled = [&](Value a, Value b, auto source) -> Value {
      return e.make<vector::ShuffleOp>(a, b, llvm::map_to_vector(llvm::seq(width), source));
    };
    for (int64_t bit = 1; bit < count; bit *= 2)
      registers = llvm::map_to_vector(llvm::seq(count), [&](int64_t n) {
        int64_t block = bit * sharing;
        return shuffled(registers[n & ~bit], registers[n | bit], [&](int64_t lane) {
          return (lane & block ? width : 0) + (lane & ~block) + (n & bit) * sharing;
        });
      });
    Values columns;
    for (Value each : registers) {
      Value sorted = shuffled(each, each, [&](int64_t lane) {
        int64_t row = lane % lanes;
        return row % sharing * lanes + (row - row % sharing) + lane / lanes;
      });
      for (int64_t n : llvm::seq(sharing))
        columns.push_back(e.part(sorted, n * lanes, lanes));
    }
    return columns;
  }

  /// Stores the first `count` elements of `run` from a lane and a position of the last loop on.
  void store(Value run, const Dim &lane, const Dim &position, const Dim &count) {
    Dim to = nest.written + position - inner.variable +
             *nest.written.coefficient(outer.variable) * (first + lane - outer.variable);
    Dim k = e.tracer.newVariable({0, maxExtent});
    e.inLanes(k, 0, lanes, count, [&] { e.store(run, e.result, bits, to + k); });
  }

  KernelEmitter &e;
  const LoopNest &nest;
  const LoopNest::Loop &outer, &inner;
  int64_t lanes;
  ElementType bits;
  int64_t rowBytes;
  Dim first, active;
  Value memory;
};

} // namespace

void emitTiles(KernelEmitter &e, const LoopNest &nest) {
  Tiles tiles(e, nest);
  if (interleaves(nest.written, nest.loops[*nest.vectorised], nest.loops.back().extent))
    tiles.interleave();
  else
    tiles.transpose();
}

} // namespace nicolo
