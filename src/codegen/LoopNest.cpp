// Plans loops from the offsets at which a kernel reads and writes memory.
#include "codegen/LoopNest.h"

#include "core/Indexing.h"

using namespace mlir;

namespace nicolo {
namespace {

/// Everything that a kernel's loop variables are used for.
struct Survey {
  struct Transfer {
    Dim offset;
    Access access;
  };
  std::vector<Transfer> reads;
  Dims target; ///< the index that is written
  Dim written;
  Dims expressions;          ///< every offset, range test and index that is used as a number
  std::vector<Access> inner; ///< the reductions and rows, each of which is a loop of its own
  Dims rowIndices;           ///< these may not differ between lanes
  std::vector<Access> arithmetic;
};

Survey survey(KernelEmitter &e, const Access &start) {
  Survey found;
  llvm::DenseMap<Value, SmallVector<Access, 1>> accesses{{e.root->getResult(0), {start}}};
  auto use = [&](const Dim &dim) { found.expressions.push_back(dim); };
  auto read = [&](Value value, const Access &access) {
    SmallVector<Access, 1> &list = accesses[value];
    if (llvm::any_of(list, [&](const Access &other) { return other.index == access.index; }))
      return;
    list.push_back(access);
    Operation *op = value.getDefiningOp();
    if (int64_t rank = op ? rowRank(op).value_or(-1) : 0; rank >= 0) {
      found.reads.push_back(
          {linearize(ArrayRef(access.index).drop_front(rank), shapeOf(value).drop_front(rank)),
           access});
      use(found.reads.back().offset);
    }
  };
  for (Operation &op : llvm::reverse(e.group.getBody().front().without_terminator())) {
    Value value = op.getResult(0);
    SmallVector<Access, 1> own = accesses.lookup(value);
    if (std::optional<int64_t> rank = rowRank(&op)) {
      Access row = own[0];
      row.index.truncate(*rank);
      found.inner.push_back(row);
      found.rowIndices.append(row.index);
      own = {e.tracer.sweep(own[0], llvm::to_vector(llvm::seq(*rank, typeOf(value).getRank())),
                            shapeOf(value))};
    }
    for (const Access &access : own) {
      if (isa<core::ReduceOp>(op))
        found.inner.push_back(access);
      if (!isView(&op))
        found.arithmetic.push_back(access);
      e.tracer.trace(&op, access, read, use);
    }
  }
  Dims &target = found.target = start.index;
  if (isa<core::ScatterOp>(e.root)) {
    target = llvm::map_to_vector<4>(yieldedBy(e.root).drop_front(),
                                    [&](Value v) { return e.tracer.position(v, start.index); });
    llvm::for_each(rangeConditions(target, shapeOf(e.root->getResult(0))), use);
  }
  use(found.written = e.resultOffset(target));
  return found;
}

/// Splits a loop whose variable is divided by a factor of its extent, as behind a reshape.
bool splitLoop(KernelEmitter &e, Access &start, const Survey &found) {
  Dim variable, inner;
  std::optional<Dim> outer;
  for (const Dim &expression : found.expressions)
    expression.walk([&](const Dim &part) {
      const Atom &atom = *part.atom();
      if (outer || (atom.kind != AtomKind::Div && atom.kind != AtomKind::Mod) ||
          !llvm::is_contained(start.loops, atom.operands[0]) ||
          atom.operands[1].contains(AtomKind::Loop))
        return;
      variable = atom.operands[0];
      inner = atom.operands[1];
      outer = inner.range().low >= 0 ? exactDiv(extentOf(variable), inner) : std::nullopt;
    });
  if (!outer || *outer == 1)
    return false;
  Dims parts = e.tracer.newIndex({*outer, inner});
  for (Dim &position : start.index)
    position = position.substitute(variable, parts[0] * inner + parts[1]);
  start.loops.insert(start.loops.erase(llvm::find(start.loops, variable)), parts.begin(),
                     parts.end());
  return true;
}

/// Drops the last loop of a plain copy if all of it fits one integer.
void joinRuns(KernelEmitter &e, LoopNest &nest, Access &start, Survey &found) {
  if (start.loops.empty() || isa<core::ScatterOp>(e.root))
    return;
  Source source = traceViews(e.storedValue(), start.index);
  Dim last = start.loops.back();
  int64_t count = std::min<int64_t>(extentOf(last).constant().value_or(0), 16),
          bytes = count * byteWidth(elementOf(source.value));
  auto inRuns = [&](const Dim &offset) {
    return offset.coefficient(last) == 1 ? exactDiv(offset - last, count) : std::nullopt;
  };
  if (!isa<BlockArgument>(stripAliases(source.value)) || !llvm::is_contained({2, 4, 8}, bytes))
    return;
  std::optional<Dim> from = inRuns(source.offset), to = inRuns(found.written);
  if (!from || !to)
    return;
  start.loops.pop_back();
  found = {};
  found.reads = {{*from, {{*from}, start.loops}}};
  found.written = *to;
  found.expressions = {*from, *to};
  nest.type = bytes == 2 ? ElementType::U16 : bytes == 4 ? ElementType::U32 : ElementType::U64;
  nest.runs = {stripAliases(source.value), *from};
}

/// How many outer loops have rounds that can run in any order. Updates cannot meet if each round
/// has a position of its own along some axis.
size_t independentLoops(const Access &start, const Survey &found, bool updates) {
  size_t count = 0;
  while (count < start.loops.size() &&
         (!updates || llvm::is_contained(found.target, start.loops[count])))
    ++count;
  for (const Access &access : found.inner)
    count = std::min(count, access.depth());
  return count;
}

bool canMerge(const LoopNest::Loop &outer, const Dim &inner, const Survey &found) {
  auto agree = [&](const Dim &expression) {
    std::optional<Dim> a = expression.coefficient(outer.variable),
                       b = expression.coefficient(inner);
    return a && b && *a == *b * extentOf(inner) && !b->contains(AtomKind::Loop);
  };
  auto usesBothOrNeither = [&](const Access &access) {
    auto uses = [&](const Dim &v) {
      return llvm::any_of(access.index, [&](auto &d) { return d.contains(v); });
    };
    return uses(outer.variable) == uses(inner);
  };
  return llvm::all_of(found.expressions, agree) && llvm::all_of(found.inner, usesBothOrNeither);
}

/// Estimates cycles for each choice of the vectorised loop.
class CostModel {
public:
  CostModel(KernelEmitter &e, const Access &start, const Survey &found)
      : e(e), start(start), found(found) {}

  /// `across` is the extent of the last loop.
  double cost(const LoopNest::Loop *loop, bool transposes, const Dim &across = 1) const {
    bool isDense = transposes && interleaves(found.written, *loop, across);
    double total = transposes
                       ? 3 * start.count() / filled(loop->extent) *
                             (isDense ? 1 : double(e.lanesFor(loop->extent)) / filled(across))
                       : transfer(loop, found.written, start);
    for (const Survey::Transfer &read : found.reads)
      total += transfer(loop, read.offset, read.access);
    for (const Access &access : found.arithmetic)
      total += access.count() / filled(lanesOf(loop, access).extent);
    for (const Access &access : found.inner)
      if (!loop || lanesOf(loop, access).variable != loop->variable)
        total += 8 * access.count(); // to combine the lanes
    return total;
  }

private:
  /// The loop whose lanes compute an access: the vectorised one, or else that of a reduction.
  LoopNest::Loop lanesOf(const LoopNest::Loop *loop, const Access &access) const {
    auto varies = [&](const Access &each) {
      return loop && llvm::any_of(each.index, [&](auto &d) { return d.contains(loop->variable); });
    };
    if (varies(access))
      return *loop;
    auto takesLanes = [&](const Access &term) {
      return term.loops == access.loops && varies(term);
    };
    if (!access.loops.empty() && !llvm::is_contained(start.loops, access.loops.back()) &&
        llvm::none_of(found.arithmetic, takesLanes))
      return {access.loops.back(), extentOf(access.loops.back()), {}};
    return {0, loop ? loop->extent : 1, {}};
  }

  /// The mean number of active lanes.
  double filled(const Dim &extent) const {
    double size = std::max(nominal(extent), 1.0);
    return size / std::ceil(size / double(e.lanesFor(extent)));
  }

  double transfer(const LoopNest::Loop *loop, const Dim &offset, const Access &access) const {
    LoopNest::Loop lanes = lanesOf(loop, access);
    std::optional<Dim> stride = lanes.variable == 0 ? 0 : offset.coefficient(lanes.variable);
    bool isAdjacent = stride && stride->range().low >= 0 && stride->range().high <= 1;
    // Lanes that divide their index do so one by one.
    double each = isAdjacent ? 1 : double(e.lanesFor(lanes.extent)) * (stride ? 1.5 : 2);
    if (&access != &start && stride == -1)
      each = 2;
    if (&access != &start && stride && stride->range().low > 1 &&
        stride->range().high <= mostSpacing)
      each = std::min(each, 1.5 * nominal(*stride));
    return access.count() * each / filled(lanes.extent);
  }

  KernelEmitter &e;
  const Access &start;
  const Survey &found;
};

/// Returns the cost.
double chooseLanes(KernelEmitter &e, LoopNest &nest, const Access &start, const Survey &found) {
  CostModel model(e, start, found);
  double best = model.cost(nullptr, false);
  for (auto [number, loop] : llvm::enumerate(nest.loops)) {
    bool isLast = number + 1 == nest.loops.size();
    bool isAdjacent = found.written.coefficient(loop.variable) == 1;
    // Updates happen in order, and those of one vector must not meet.
    if (e.lanesFor(loop.extent) == 1 || (isa<core::ScatterOp>(e.root) && !(isLast && isAdjacent)) ||
        llvm::any_of(found.rowIndices, [&](const Dim &d) { return d.contains(loop.variable); }))
      continue;
    bool canTranspose = !isLast && found.written.coefficient(loop.variable) &&
                        !isa<core::ScanOp>(e.root) &&
                        found.written.coefficient(nest.loops.back().variable) == 1;
    for (bool transposes : {false, canTranspose})
      if (double cost = model.cost(&loop, transposes, nest.loops.back().extent); cost <= best) {
        best = cost;
        nest.vectorised = number;
        nest.transposes = transposes;
      }
  }
  return best;
}

/// Looks for a test of the last loop's variable that keeps an offset from being linear.
void findInterior(KernelEmitter &e, LoopNest &nest, const Survey &found) {
  const LoopNest::Loop &last = nest.loops.back();
  if (!found.inner.empty() || !last.merged.empty() || nest.runs ||
      isa<core::ScanOp, core::ScatterOp>(e.root))
    return;
  for (const Survey::Transfer &read : found.reads)
    read.offset.walk([&](const Dim &part) {
      const Atom &test = *part.atom();
      if (nest.interior || test.kind != AtomKind::Less)
        return;
      Dim first = last.variable - test.operands[0], count = test.operands[1];
      if (first.contains(AtomKind::Loop) || count.contains(AtomKind::Loop) || count == 1 ||
          count.range().low < 0)
        return;
      Dim variable = e.tracer.newIndex(count)[0];
      if (read.offset.substitute(last.variable, first + variable).coefficient(variable) == 1)
        nest.interior = {first, variable};
    });
}

/// Whether each lane walks down a long column of its own, beside those of its neighbours.
bool walksColumns(const Dim &variable, const Access &start, const Survey &found) {
  constexpr double longColumn = 16;
  bool isLong = false;
  for (const Survey::Transfer &read : found.reads) {
    std::optional<Dim> stride = read.offset.coefficient(variable);
    if (read.access.guarded || (stride != 0 && stride != 1))
      return false;
    isLong |= stride == 1 && read.access.count() >= longColumn * start.count();
  }
  return isLong;
}

int64_t countLanes(KernelEmitter &e, const LoopNest &nest, const Access &start,
                   const Survey &found) {
  const LoopNest::Loop &loop = nest.loops[*nest.vectorised];
  int64_t lanes = e.lanesFor(loop.extent);
  if (nest.transposes || nest.runs)
    return std::min(lanes, e.target.vectorBytes / std::max<int64_t>(byteWidth(nest.type), 4));
  // Each step down the columns is a cache miss and a wait for the step before, so more go at once,
  // as long as two threads still have work and few lanes idle.
  if (found.arithmetic.size() <= 12 && walksColumns(loop.variable, start, found))
    for (int64_t wider = 4 * e.target.lanes(); wider > lanes; wider /= 2)
      if (int64_t extent = loop.extent.constant().value_or(maxExtent);
          extent >= 8 * wider || (extent >= 2 * wider && extent % wider == 0))
        return wider;
  return lanes;
}

/// Whether the lanes of the last loop are tested for their range, alike in every row.
bool sharesTests(const LoopNest &nest, const Survey &found) {
  if (nest.loops.size() < 2 || nest.vectorised != nest.loops.size() - 1 || nest.interior ||
      !found.rowIndices.empty() || nominal(nest.loops.end()[-2].extent) < 4)
    return false;
  const Dim &row = nest.loops.end()[-2].variable, &column = nest.loops.back().variable;
  auto isShared = [&](const Dim &expression) {
    return expression.contains(AtomKind::Less) && expression.contains(column) &&
           !expression.contains(row);
  };
  return llvm::any_of(found.expressions, isShared) &&
         llvm::all_of(found.inner, [&](const Access &access) {
           return access.depth() == access.loops.size() && access.loops.back() == column;
         });
}

/// The nest for these loops, and its cost.
std::pair<LoopNest, double> arrange(KernelEmitter &e, Access start, Survey found) {
  auto scan = dyn_cast<core::ScanOp>(e.root);
  bool updates = isa<core::ScatterOp>(e.root);
  LoopNest nest;
  nest.index = start.index;
  nest.type = elementOf(e.storedValue());
  joinRuns(e, nest, start, found);
  nest.written = found.written;
  nest.isCheap = found.inner.empty() && found.reads.size() <= 2 && found.arithmetic.size() <= 3;
  size_t shared = independentLoops(start, found, updates);
  for (auto [number, variable] : llvm::enumerate(start.loops)) {
    if (scan && variable == start.index[scan.getAxis()])
      continue;
    if (!nest.loops.empty() && number != shared && canMerge(nest.loops.back(), variable, found)) {
      LoopNest::Loop &outer = nest.loops.back();
      outer.merged.push_back(std::exchange(outer.variable, variable));
      outer.extent *= extentOf(variable);
    } else {
      nest.loops.push_back({variable, extentOf(variable), {}});
    }
    if (number < shared)
      nest.parallel = nest.loops.size();
  }
  if (!nest.loops.empty())
    findInterior(e, nest, found);
  double cost = 0;
  if (nest.interior) {
    nest.vectorised = nest.loops.size() - 1;
    nest.parallel = std::min(nest.parallel, *nest.vectorised);
  } else {
    cost = chooseLanes(e, nest, start, found);
  }
  if (nest.vectorised) {
    const LoopNest::Loop &loop = nest.loops[*nest.vectorised];
    nest.runsDownStrips = !scan && !updates && sharesTests(nest, found);
    nest.scansRows = scan && &loop == &nest.loops.back() && nominal(loop.extent) >= 64 &&
                     found.written.coefficient(loop.variable) == 1;
    nest.parallel = std::min(nest.parallel, *nest.vectorised + !nest.runsDownStrips);
    nest.lanes = countLanes(e, nest, start, found);
  }

  nest.operations = product(domainOf(e.root));
  for (const Survey::Transfer &read : found.reads)
    found.arithmetic.push_back(read.access);
  for (const Access &access : found.arithmetic)
    nest.operations +=
        product(llvm::map_to_vector(ArrayRef(access.loops).take_front(access.depth()), extentOf));
  return {nest, cost};
}

} // namespace

bool interleaves(const Dim &offset, const LoopNest::Loop &vectorised, const Dim &inner) {
  return inner != 0 && inner.constant().value_or(INT64_MAX) <= 8 &&
         offset.coefficient(vectorised.variable) == inner;
}

LoopNest planLoops(KernelEmitter &e) {
  Access start = e.tracer.start(e.root);
  Survey found = survey(e, start);
  auto whole = arrange(e, start, found);
  int splits = 0;
  for (; splits < 8 && !isa<core::ScanOp>(e.root) && splitLoop(e, start, found); ++splits)
    found = survey(e, start);
  if (splits == 0)
    return whole.first;
  // Splitting saves divisions, but may leave loops too short to transpose tiles along.
  auto split = arrange(e, start, found);
  return whole.first.transposes && whole.second < 0.7 * split.second ? whole.first : split.first;
}

} // namespace nicolo
