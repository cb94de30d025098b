// The lanes go along whichever axis of the matrix is contiguous.
#include "codegen/UnpackedProduct.h"

#include "codegen/Arithmetic.h"
#include "codegen/BlockedSum.h"
#include "codegen/Epilogue.h"
#include "core/FewRows.h"
#include "core/Windows.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {

/// Reports the offset of each read of memory for an element, and with no tensor each other
/// expression that the element evaluates.
static void visitReads(KernelEmitter &e, Value value, const Access &access,
                       llvm::function_ref<void(Value, const Dim &)> visit) {
  if (Operation *op = value.getDefiningOp())
    e.tracer.trace(
        op, access, [&](Value input, const Access &inner) { visitReads(e, input, inner, visit); },
        [&](const Dim &dim) { visit({}, dim); });
  else
    visit(value, linearize(access.index, shapeOf(value)));
}

void Rows::fill(const Dim &row, Value tensor, ArrayRef<Dim> leading) const {
  Dim length = shapeOf(tensor).back();
  Dims index = join(leading, e.tracer.newIndex(length));
  e.loops(index.back(), e.lanesFor(length), {}, [&](ValueRange) {
    e.store(e.element(tensor, index), (*this)[row], F32, index.back());
    return Values();
  });
}

Matrix::Matrix(KernelEmitter &e, Value tensor, ArrayRef<Dim> leading)
    : end(shapeOf(tensor).back()), e(e), tensor(tensor), lanes(e.target.lanes()),
      k(e.tracer.newIndex(shapeOf(tensor).end()[-2])[0]), n(e.tracer.newIndex(end)[0]),
      index(join(leading.take_front(shapeOf(tensor).size() - 2), k, n)) {}

bool Matrix::dependsOn(const Dim &variable) const {
  bool found = false;
  visitReads(e, tensor, {index, {}}, [&](Value, const Dim &at) { found |= at.contains(variable); });
  return found;
}

void Matrix::multiply(const Rows &left, int64_t count, const Rows &sums) {
  hasAdjacentColumns() ? addRows(left, count, sums) : dotColumns(left, count, sums);
}

void Matrix::finish(core::ProductOp op, Value sums, ArrayRef<Dim> leading) {
  constexpr int64_t panel = 64;
  e.loop(0, ceilDiv(end - first, panel), [&](const Dim &number) {
    Dim column = first + number * panel;
    emitEpilogue(e, {op, e.advance(sums, 4 * column), column, panel}, leading);
  });
}

bool Matrix::hasAdjacentColumns() const {
  double largest = -1;
  bool isAdjacent = true;
  visitReads(e, tensor, {index, {}}, [&](Value source, const Dim &offset) {
    if (source && nominal(shapeOf(source)) > largest) {
      largest = nominal(shapeOf(source));
      isAdjacent = offset.coefficient(k) != 1;
    }
  });
  return isAdjacent;
}

/// Several vectors at a time, unless that leaves lanes empty.
int64_t Matrix::lanesFor(const Dim &variable, int64_t mostVectors) const {
  int64_t count = lanes;
  while (2 * count <= mostVectors * lanes &&
         extentOf(variable).constant().value_or(0) % (2 * count) == 0)
    count *= 2;
  return count;
}

Value Matrix::element() {
  return e.splat(emitCast(e, e.element(tensor, index), elementOf(tensor), F32), e.lanes().count);
}

Values Matrix::zeros(int64_t count, int64_t width) {
  return Values(count, e.constant(VectorType::get(width, e.typeOf(F32)), 0));
}

void Matrix::addRows(const Rows &left, int64_t count, const Rows &sums) {
  int64_t width = lanesFor(n, std::min<int64_t>(e.target.registers / 2 / count, 8));
  auto forEachVector = [&](llvm::function_ref<void()> body) {
    e.vectorLoop(n, first, end, width, mod(extentOf(n), width) == 0, {}, [&](ValueRange) {
      body();
      return Values();
    });
  };
  auto addTerms = [&](ValueRange before) {
    return llvm::map_to_vector(llvm::seq(count), [&, x = element()](int64_t row) -> Value {
      return e.make<vector::FMAOp>(e.splat(e.load(left[row], F32, k), width), x, before[row]);
    });
  };
  auto loadRows = [&](const Rows &rows) {
    return llvm::map_to_vector(llvm::seq(count),
                               [&](int64_t row) { return e.load(rows[row], F32, n); });
  };
  auto storeRows = [&](const Rows &rows, ValueRange vectors) {
    for (auto [row, vector] : llvm::enumerate(vectors))
      e.store(vector, rows[row], F32, n);
  };
  if (extentOf(n).range().high <= 2 * width)
    return forEachVector(
        [&] { storeRows(sums, sumInBlocks(e, k, 1, zeros(count, width), addTerms)); });

  // A wide matrix is read a few rows at a time, which the prefetcher can follow. Each block of
  // those is summed from zero, so that a long sum does not drift.
  constexpr int64_t bandRows = 8, blockRows = 4 * maxF32Additions;
  Dim blockCount = max(ceilDiv(extentOf(k), blockRows), 1);
  Rows earlier(e, count, extentOf(n));
  e.loop(0, blockCount, [&](const Dim &block) {
    Dim top = block * blockRows, bottom = e.name(min(top + blockRows, extentOf(k)));
    forEachVector([&] { storeRows(sums, zeros(count, width)); });
    e.loop(0, ceilDiv(max(bottom - top, 0), bandRows), [&](const Dim &band) {
      Dim from = top + band * bandRows;
      forEachVector([&] {
        storeRows(sums, e.loop(k, from, min(from + bandRows, bottom), 1, loadRows(sums), addTerms));
      });
    });
    if (blockCount == 1)
      return;
    e.when(e.condition(less(1, blockCount)), [&] {
      forEachVector([&] {
        Values totals = loadRows(sums);
        for (auto [total, before] : llvm::zip(totals, loadRows(earlier)))
          total = e.make<arith::SelectOp>(e.condition(block), e.make<arith::AddFOp>(total, before),
                                          total);
        storeRows(sums, totals);
        storeRows(earlier, totals);
      });
    });
  });
}

/// For each row, a vector whose lanes add up to its product with column `n`.
Values Matrix::partialDots(const Rows &left, int64_t count) {
  int64_t width = lanesFor(k, 8);
  return sumInBlocks(e, k, width, zeros(count, lanes), [&](ValueRange before) {
    Value x = element();
    if (Value mask = e.lanes().mask)
      x = e.make<arith::SelectOp>(mask, x, zeros(1, width)[0]);
    Values totals(before);
    for (auto [row, total] : llvm::enumerate(totals)) {
      Value y = e.load(left[row], F32, k);
      for (int64_t from = 0; from < width; from += lanes)
        total = e.make<vector::FMAOp>(pick(x, x, from, 1), pick(y, y, from, 1), total);
    }
    return totals;
  });
}

/// A vector of the elements of `a` and then `b`, from `from` in steps of `step`.
Value Matrix::pick(Value a, Value b, int64_t from, int64_t step) {
  return e.make<vector::ShuffleOp>(
      a, b, llvm::map_to_vector(llvm::seq(lanes), [&](int64_t at) { return from + at * step; }));
}

/// The sums of the lanes of `count` vectors, in their order.
Value Matrix::addLanes(Value vectors, int64_t from, int64_t count) {
  if (count == 1)
    return e.read(VectorType::get(lanes, e.typeOf(F32)), e.advance(vectors, 4 * lanes * from));
  Value a = addLanes(vectors, from, count / 2), b = addLanes(vectors, from + count / 2, count / 2);
  return e.make<arith::AddFOp>(pick(a, b, 0, 2), pick(a, b, 1, 2));
}

void Matrix::dotColumns(const Rows &left, int64_t count, const Rows &sums) {
  Rows partial(e, count, lanes * lanes);
  e.loop(0, ceilDiv(end - first, lanes), [&](const Dim &block) {
    Dim from = first + block * lanes;
    e.loop(n, from, min(from + lanes, end), 1, {}, [&](ValueRange) {
      for (auto [row, dots] : llvm::enumerate(partialDots(left, count)))
        e.write(dots, e.advance(partial[row], 4 * lanes * (n - from)));
      return Values();
    });
    e.loop(0, count, [&](const Dim &row) {
      e.write(addLanes(partial[row], 0, lanes), e.advance(sums[row], 4 * from));
    });
  });
}

void emitByRows(KernelEmitter &e, llvm::function_ref<Dim()> inPlace,
                llvm::function_ref<Dim()> onPanels) {
  Dim isInPlace = readsInPlace(e.group), tasks;
  auto emit = [&](const Dim &applies, llvm::function_ref<Dim()> form) {
    if (applies == 1)
      tasks = form();
    else if (applies != 0)
      e.when(e.condition(applies), [&] { tasks += applies * form(); });
  };
  emit(isInPlace, inPlace);
  emit(1 - isInPlace, onPanels);
  e.launch.tasks = tasks;
}

Dim emitUnpackedProduct(KernelEmitter &e, core::ProductOp op) {
  Dim columns = shapeOf(op).back(), blocks = ceilDiv(columns, Matrix::alignment);
  ArrayRef<Dim> shape = shapeOf(op).drop_back();
  Dim rows = product(shape);
  Rows left(e, 1, shapeOf(op.getLhs()).back()), sums(e, 1, columns);
  e.loop(floorDiv(e.firstTask, blocks), ceilDiv(e.endTask, blocks), [&](const Dim &row) {
    Dims leading = delinearize(e.below(row, rows), shape);
    Matrix right(e, yieldedBy(e.group)[1], leading);
    if (blocks != 1) {
      right.first = e.name(max(e.firstTask - row * blocks, 0)) * Matrix::alignment;
      right.end = e.name(min((e.endTask - row * blocks) * Matrix::alignment, columns));
    }
    left.fill(0, op.getLhs(), leading);
    right.multiply(left, 1, sums);
    right.finish(op, sums[0], leading);
  });
  return rows * blocks;
}

} // namespace nicolo
