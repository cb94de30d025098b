// The kernel for a group without a tuned op: loops round the computation of one element.
#include "codegen/Arithmetic.h"
#include "codegen/BlockedSum.h"
#include "codegen/Kernels.h"
#include "codegen/LoopNest.h"

using namespace mlir;

namespace nicolo {
namespace {

/// A task does at least about this many operations on elements, to outweigh its set-up.
constexpr double taskOperations = 4096;

/// So many rows at a time are still streams that the CPU can prefetch.
constexpr int64_t stripRows = 16;

class LoopKernel {
public:
  explicit LoopKernel(KernelEmitter &e) : e(e), nest(planLoops(e)), lanes(nest.lanes) {}

  void emit() {
    for (const LoopNest::Loop &loop : nest.loops)
      for (const Dim &variable : loop.merged)
        e.bind(variable, e.value(0));
    for (const LoopNest::Loop &loop : ArrayRef(nest.loops).take_front(nest.parallel))
      counts.push_back(loop.extent);
    if (nest.vectorised && *nest.vectorised < nest.parallel) {
      double each = nominal(nest.operations) / std::max(nominal(counts), 1.0);
      chunk = llvm::alignTo(int64_t(std::ceil(taskOperations / std::max(each, 1.0))), lanes);
      counts.back() = ceilDiv(counts.back(), chunk);
    }
    // Hoisted code reads its operands even if the loops round it would not run.
    e.launch.tasks = product(counts);
    for (const Dim &extent : domainOf(e.root))
      if (!exactDiv(e.launch.tasks, extent))
        e.launch.tasks *= less(0, extent);
    e.launch.nanoseconds =
        floorDiv(nest.operations, nest.vectorised ? std::min(lanes, e.lanesFor(maxExtent)) : 4);
    e.launch.operations = nest.operations;
    emitLoops(0, 0);
  }

private:
  /// The tasks are the rounds of the parallel loops, in order. `outer` numbers the round that the
  /// loops outside this one are in.
  void emitLoops(size_t number, const Dim &outer) {
    if (number == nest.loops.size())
      return emitElement();
    const LoopNest::Loop &loop = nest.loops[number];
    if (nest.transposes && number + 1 == nest.loops.size())
      return emitTiles(e, nest);
    if (nest.interior && number == nest.vectorised)
      return emitWithMargins(loop, *nest.interior);
    Dim begin = 0, end = loop.extent, before = outer;
    if (number < nest.parallel && counts[number] != 1) {
      Dim each = product(ArrayRef(counts).drop_front(number + 1));
      before = e.name(outer * counts[number]);
      begin = e.name(max(e.name(floorDiv(e.firstTask, each)) - before, 0));
      end = e.name(min(e.name(ceilDiv(e.endTask, each)) - before, counts[number]));
      if (number == nest.vectorised) {
        begin *= chunk;
        end = min(end * chunk, loop.extent);
      }
    }
    auto body = [&](ValueRange) {
      emitLoops(number + 1, before + loop.variable);
      return Values();
    };
    if (nest.runsDownStrips && number + 1 == nest.vectorised)
      emitStrips(loop.variable, begin, end);
    else if (nest.scansRows && number == nest.vectorised)
      emitScanOfRows(begin, end);
    else if (number == nest.vectorised)
      alongLanes(begin, end, [&] { body({}); });
    else
      e.loop(loop.variable, begin, end, 1, {}, body);
  }

  /// Where an element takes little code, only the last vector pays for a mask.
  void inVectors(const Dim &variable, const Dim &begin, const Dim &end, bool isWhole,
                 llvm::function_ref<void()> body) {
    auto stretch = [&](const Dim &from, const Dim &to, bool needsNoMask) {
      e.vectorLoop(variable, from, to, lanes, needsNoMask, {}, [&](ValueRange) {
        body();
        return Values();
      });
    };
    if (isWhole || !nest.isCheap || nest.transposes || !e.target.hasCheapMasks ||
        end.range().high <= 2 * lanes)
      return stretch(begin, end, isWhole);
    Dim middle = e.name(end - mod(max(end - begin, 0), lanes), {-maxExtent, maxExtent});
    stretch(begin, middle, true);
    stretch(middle, end, false);
  }

  void alongLanes(const Dim &begin, const Dim &end, llvm::function_ref<void()> body) {
    const LoopNest::Loop &loop = nest.loops[*nest.vectorised];
    inVectors(loop.variable, begin, end, mod(loop.extent, lanes) == 0, body);
  }

  void emitStrips(const Dim &row, const Dim &begin, const Dim &end) {
    Dim top = e.tracer.newVariable({0, maxExtent});
    e.loop(top, begin, end, stripRows, {}, [&](ValueRange) {
      alongLanes(0, nest.loops.back().extent, [&] {
        e.loop(row, top, min(top + stripRows, end), 1, {}, [&](ValueRange) {
          emitElement();
          return Values();
        });
      });
      return Values();
    });
  }

  /// Takes strips of columns, whose running totals stay in the cache.
  void emitScanOfRows(const Dim &begin, const Dim &end) {
    constexpr int64_t stripColumns = 2048;
    auto op = cast<core::ScanOp>(e.root);
    ElementType type = getTotalType(op);
    Value totals = e.scratch(stripColumns * byteWidth(type));
    Dim left = e.tracer.newVariable({0, maxExtent});
    Dim offset = nest.loops[*nest.vectorised].variable - left;
    e.loop(left, begin, end, stripColumns, {}, [&](ValueRange) {
      Dim right = e.name(min(left + stripColumns, end));
      alongLanes(left, right, [&] { e.store(getScanStart(op), totals, type, offset); });
      return e.loops(nest.index[op.getAxis()], 1, {}, [&](ValueRange) {
        alongLanes(left, right, [&] {
          e.store(addToScan(op, e.load(totals, type, offset)), totals, type, offset);
        });
        return Values();
      });
    });
  }

  /// A long running sum would drift in f32.
  static ElementType getTotalType(core::ScanOp op) {
    bool isLong = shapeOf(op)[op.getAxis()].range().high > maxF32Additions;
    return isLong && op.getFn() == Fn::Add && elementOf(op) == ElementType::F32 ? ElementType::F64
                                                                                : elementOf(op);
  }

  Value getScanStart(core::ScanOp op) {
    ElementType type = getTotalType(op);
    return e.splat(e.immediate(type, identityOf(op.getFn(), type)), lanes);
  }

  Value addToScan(core::ScanOp op, Value before) {
    ElementType type = elementOf(op), totalType = getTotalType(op);
    Value term = emitCast(e, e.splat(e.element(op.getInput(), nest.index), lanes), type, totalType);
    Value total = emitFunction(e, op.getFn(), totalType, {before, term});
    e.store(emitCast(e, total, totalType, type), e.result, type, e.resultOffset(nest.index));
    return total;
  }

  void emitWithMargins(const LoopNest::Loop &loop, const LoopNest::Interior &interior) {
    const auto &[first, variable] = interior;
    Dim low = e.name(clamp(first, 0, loop.extent)),
        high = e.name(clamp(first + extentOf(variable), low, loop.extent));
    Dims index = llvm::map_to_vector<4>(
        nest.index, [&](const Dim &at) { return at.substitute(loop.variable, first + variable); });
    inVectors(variable, low - first, high - first, false, [&] { e.storeResult(index); });
    e.loop(0, loop.extent - (high - low), [&](const Dim &n) {
      e.round(loop.variable, n + lessEqual(low, n) * (high - low), [&] { emitElement(); });
    });
  }

  void emitElement() {
    if (auto scan = dyn_cast<core::ScanOp>(e.root))
      emitScan(scan);
    else if (auto scatter = dyn_cast<core::ScatterOp>(e.root))
      emitUpdate(scatter);
    else
      e.store(nest.element(e), e.result, nest.type, nest.written);
  }

  void emitScan(core::ScanOp op) {
    e.loops(nest.index[op.getAxis()], 1, getScanStart(op),
            [&](ValueRange carried) { return Values{addToScan(op, carried[0])}; });
  }

  void emitUpdate(core::ScatterOp op) {
    ElementType type = elementOf(op);
    Value given = yieldedBy(op)[0];
    Dims position = llvm::map_to_vector<4>(yieldedBy(op).drop_front(),
                                           [&](Value v) { return e.position(v, nest.index); });
    Value update = e.splat(e.element(given, isBodyLocal(given) ? nest.index : Dims()), lanes);
    e.guarded(position, shapeOf(op), {}, [&] {
      Dim offset = e.resultOffset(position);
      if (op.getFn() != Fn::Select)
        update = emitFunction(e, op.getFn(), type, {e.load(e.result, type, offset), update});
      e.store(update, e.result, type, offset);
      return Value();
    });
  }

  KernelEmitter &e;
  LoopNest nest;
  int64_t lanes;
  Dims counts;       ///< of the tasks along each parallel loop
  int64_t chunk = 1; ///< the part of the vectorised loop that makes one task
};

} // namespace

void emitLoopKernel(KernelEmitter &e) { LoopKernel(e).emit(); }

} // namespace nicolo
