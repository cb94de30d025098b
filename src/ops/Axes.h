// Lists of axes that may arrive at run time. Their count gives the ranks and their values select
// the extents, so one definition serves both kinds: with constant axes it all folds.
#pragma once

#include "ops/Builder.h"

namespace nicolo {

class AxisList {
public:
  /// Checks that the axes are distinct and within `rank`.
  AxisList(Graph &graph, llvm::ArrayRef<Dim> given, int64_t rank);
  /// The axes in `given`, or the first `count` if that is left out.
  static AxisList of(const Tensor &given, Graph &graph, int64_t count, int64_t rank);

  size_t size() const { return axes.size(); }
  /// The axes as numbers, if they are constants.
  std::optional<Axes> constants() const;
  /// 1 if `axis` is in the list, and else 0.
  Dim contains(int64_t axis) const;
  /// For each axis, its entry of `values`, which follow the list's order, or else of `others`.
  Dims spread(llvm::ArrayRef<Dim> values, llvm::ArrayRef<Dim> others) const;
  /// `shape` without the listed axes, and the inverse, which gives those an extent of 1.
  Dims removeFrom(llvm::ArrayRef<Dim> shape) const;
  Dims insertInto(llvm::ArrayRef<Dim> shape) const;
  /// For a list of one axis: `shape` as the three extents before, on and after it.
  Dims around(llvm::ArrayRef<Dim> shape) const;

private:
  /// How many axes before `axis` are not in the list.
  Dim othersBefore(int64_t axis) const;

  Graph &graph;
  Dims axes;
  int64_t rank;
};

} // namespace nicolo
