// Defines symbols for values that are unknown, or whose expressions are too long, when compiling.
#include "core/Symbols.h"

using namespace mlir;

namespace nicolo {
namespace {

/// The limit on an expression that grows with each of an operator's many inputs.
constexpr int64_t maxAccumulatedAtomCount = 6;

/// Whether the two come from the same values by the same steps, at most `budget` of them.
bool areEqual(Value a, Value b, int &budget) {
  Operation *x = a.getDefiningOp(), *y = b.getDefiningOp();
  if (a == b || !x || !y || x->getNumResults() != 1 || --budget < 0 || !isMemoryEffectFree(x))
    return a == b;
  return OperationEquivalence::isEquivalentTo(
      x, y, [&](Value first, Value second) { return success(areEqual(first, second, budget)); },
      nullptr, OperationEquivalence::IgnoreLocations);
}

} // namespace

Dims defineSymbols(Graph &graph, Value integers, AtomKind kind) {
  // Exporters repeat a NonZero for each use of one mask.
  constexpr int maxOpCount = 2048;
  Block::iterator at = graph.scope.point.getPoint();
  for (int count = 0; count < maxOpCount && at != graph.scope.point.getBlock()->begin(); ++count) {
    auto earlier = dyn_cast<core::SymbolsOp>(*--at);
    if (int budget = 256; earlier && earlier.getSymbols()[0].atom()->kind == kind &&
                          areEqual(earlier.getInput(), integers, budget))
      return Dims(earlier.getSymbols());
  }
  Dims symbols(typeOf(integers).getStaticSize().value());
  for (Dim &symbol : symbols)
    symbol = graph.newSymbol(kind);
  graph.create<core::SymbolsOp>(integers, ArrayRef(symbols));
  return symbols;
}

Dim defineExtentSymbol(Graph &graph, const Dim &extent) {
  if (extent.isConstant() || (extent.atom() && extent.atom()->kind == AtomKind::Size))
    return extent;
  Value scalar =
      graph.create<core::DimsOp>(graph.tensorType(ElementType::I64, {}), ArrayRef(extent));
  return defineSymbols(graph, scalar, AtomKind::Size)[0];
}

Dim limitComplexity(Graph &graph, const Dim &extent, int64_t maxAtomCount) {
  // The graph of a rewrite has no symbol count, and cannot define symbols.
  bool needsSymbol = extent.complexity() > maxAtomCount && graph.symbolCount() > 0;
  return needsSymbol ? defineExtentSymbol(graph, extent) : extent;
}

bool hasLongSum(ArrayRef<Dim> extents) {
  Dim sum = 0;
  return llvm::any_of(
      extents, [&](const Dim &extent) { return (sum += extent).complexity() > Graph::mostAtoms; });
}

Dims computePrefixSums(Graph &graph, ArrayRef<Dim> extents) {
  bool isLong = hasLongSum(extents);
  Dims sums{0};
  for (const Dim &extent : extents)
    sums.push_back(isLong ? limitComplexity(graph, sums.back() + extent, maxAccumulatedAtomCount)
                          : sums.back() + extent);
  if (isLong)
    sums.back() = limitComplexity(graph, sums.back(), 1);
  return sums;
}

Tensors expandToCommonShape(ArrayRef<Tensor> inputs) {
  Graph &graph = inputs.front().graph();
  Dims shape;
  bool hasLongBroadcast = false;
  auto isBroadcast = [](const Dim &extent) {
    return extent.atom() && extent.atom()->kind == AtomKind::Broadcast;
  };
  for (const Tensor &input : inputs) {
    shape = broadcastShape(graph, shape, input.shape());
    for (Dim &extent : shape)
      if (isBroadcast(extent) && inputs.size() > 2 && extent.atom()->operands.size() > 4) {
        extent = defineExtentSymbol(graph, extent);
        hasLongBroadcast = true;
      }
  }
  if (!hasLongBroadcast)
    return Tensors(inputs);
  for (Dim &extent : shape)
    if (isBroadcast(extent))
      extent = defineExtentSymbol(graph, extent);
  return llvm::map_to_vector<4>(inputs, [&](const Tensor &input) { return expand(input, shape); });
}

} // namespace nicolo
