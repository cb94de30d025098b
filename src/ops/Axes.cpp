// Shape arithmetic on axes that may be symbols.
#include "ops/Axes.h"

using namespace mlir;

namespace nicolo {

AxisList::AxisList(Graph &graph, ArrayRef<Dim> given, int64_t rank) : graph(graph), rank(rank) {
  graph.require(int64_t(given.size()) <= rank, given.size(), " axes are too many for rank ", rank);
  for (const Dim &axis : given) {
    graph.require(both(lessEqual(-rank, axis), less(axis, rank)), "axis ", axis,
                  " is out of range for rank ", rank);
    // This stays a function of data, so each extent that it selects gets a symbol of its own.
    // Products of such extents would else grow exponentially with the rank.
    Dim counted = mod(axis, rank);
    for (const Dim &earlier : axes)
      graph.require(1 - equal(earlier, counted), "axis ", counted, " is given twice");
    axes.push_back(counted);
  }
}

AxisList AxisList::of(const Tensor &given, Graph &graph, int64_t count, int64_t rank) {
  return {graph, given ? graph.dims(given) : llvm::to_vector_of<Dim, 4>(llvm::seq(count)), rank};
}

std::optional<Axes> AxisList::constants() const {
  if (!llvm::all_of(axes, std::mem_fn(&Dim::isConstant)))
    return std::nullopt;
  return llvm::map_to_vector(axes, std::mem_fn(&Dim::constantTerm));
}

Dim AxisList::contains(int64_t axis) const {
  Dim found = 0;
  for (const Dim &listed : axes)
    found = either(found, equal(listed, axis));
  return found;
}

Dims AxisList::spread(ArrayRef<Dim> values, ArrayRef<Dim> others) const {
  graph.require(values.size() == axes.size(), "expected ", axes.size(),
                " values, one for each axis, not ", values.size());
  Dims result(others);
  for (auto [axis, entry] : llvm::enumerate(result))
    for (auto [listed, value] : llvm::zip(axes, values))
      entry = select(equal(listed, axis), value, entry);
  return result;
}

Dim AxisList::othersBefore(int64_t axis) const {
  Dim count = axis;
  for (const Dim &listed : axes)
    count += -less(listed, axis);
  return count;
}

Dims AxisList::removeFrom(ArrayRef<Dim> shape) const {
  Dims result(rank - axes.size(), 0);
  for (auto [place, extent] : llvm::enumerate(result)) {
    for (int64_t axis : llvm::seq(rank))
      extent += both(1 - contains(axis), equal(othersBefore(axis), place)) * shape[axis];
    extent = graph.extent(extent);
  }
  return result;
}

Dims AxisList::insertInto(ArrayRef<Dim> shape) const {
  return llvm::map_to_vector<4>(llvm::seq(rank), [&](int64_t axis) {
    Dim extent = contains(axis);
    for (auto [place, own] : llvm::enumerate(shape))
      extent += both(1 - contains(axis), equal(othersBefore(axis), place)) * own;
    return graph.extent(extent);
  });
}

Dims AxisList::around(ArrayRef<Dim> shape) const {
  Dims parts(3, 1);
  Dim passed = 0;
  for (int64_t axis : llvm::seq(rank)) {
    Dim here = contains(axis);
    for (auto [extent, belongs] : llvm::zip(parts, Dims{1 - passed - here, here, passed}))
      extent = graph.extent(extent * select(belongs, shape[axis], 1));
    passed += here;
  }
  return parts;
}

} // namespace nicolo
