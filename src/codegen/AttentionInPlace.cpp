// Attention for a few queries, as when a decoder takes one token: the keys and values are read
// where they lie, once for all the heads that share them.

#include "codegen/Attention.h"

using namespace mlir;

namespace nicolo {
namespace {

/// The most rows that keep their sums in registers together.
constexpr int64_t mostMembers = 4;

/// The rows of a task: neighbours along an axis, which have the same keys and values.
struct Team {
  size_t axis = 0;
  int64_t members = 1;

  Dims counts(ArrayRef<Dim> shape) const {
    Dims counts(shape);
    counts[axis] = floorDiv(counts[axis], members);
    return counts;
  }
  Dims row(Dims place, const Dim &member) const {
    place[axis] = place[axis] * members + member;
    return place;
  }
};

Matrix keysOf(Attention &attention, ArrayRef<Dim> leading) {
  return {attention.e, yieldedBy(attention.e.group)[1], attention.scoreRow(leading)};
}

Matrix valuesOf(Attention &attention, ArrayRef<Dim> leading) {
  return {attention.e, yieldedBy(attention.e.group)[2], leading};
}

Team largestTeam(Attention &attention, ArrayRef<Dim> shape) {
  AccessTracer &tracer = attention.e.tracer;
  for (int64_t members = mostMembers; members > 1; --members)
    for (auto [axis, extent] : llvm::enumerate(shape)) {
      if (!extent.isConstant() || extent.constantTerm() % members != 0)
        continue;
      Team team{axis, members};
      Dim member = tracer.newIndex(Dim(members))[0];
      Dims row = team.row(tracer.newIndex(team.counts(shape)), member);
      if (!keysOf(attention, row).dependsOn(member) && !valuesOf(attention, row).dependsOn(member))
        return team;
    }
  return {};
}

} // namespace

Dim Attention::emitInPlace() {

  ArrayRef<Dim> shape = shapeOf(valuesOp).drop_back();
  Team team = largestTeam(*this, shape);
  Dims counts = team.counts(shape);
  Dim depth = shapeOf(scoresOp.getLhs()).back(), width = shapeOf(valuesOp).back();
  Rows queries(e, team.members, depth), scoreRows(e, team.members, shapeOf(scoresOp).back()),
      weights(e, team.members, shapeOf(valuesOp.getLhs()).back()), sums(e, team.members, width);

  e.loop(e.firstTask, e.endTask, [&](const Dim &task) {
    Dims place = delinearize(task, counts);
    for (auto [position, count] : llvm::zip(place, counts))
      position = e.below(position, count);
    auto eachRow = [&](llvm::function_ref<void(const Dim &, const Dims &)> body) {
      e.loop(0, team.members, [&](const Dim &number) {
        Dim member = e.below(number, team.members);
        body(member, team.row(place, member));
      });
    };
    eachRow([&](const Dim &member, const Dims &row) {
      queries.fill(member, scoresOp.getLhs(), scoreRow(row));
    });
    keysOf(*this, team.row(place, 0)).multiply(queries, team.members, scoreRows);
    eachRow([&](const Dim &member, const Dims &row) {
      weigh(row, scoreRows[member], weights, member);
    });
    Matrix values = valuesOf(*this, team.row(place, 0));
    values.multiply(weights, team.members, sums);
    eachRow(
        [&](const Dim &member, const Dims &row) { values.finish(valuesOp, sums[member], row); });
  });
  return product(counts) * less(0, width);
}

} // namespace nicolo
