// Complex numbers, which the core only moves, as pairs of floats.
#pragma once

#include "core/Graph.h"

namespace nicolo {

inline bool isComplex(ElementType type) {
  return type == ElementType::Complex64 || type == ElementType::Complex128;
}

/// The real and imaginary parts, along a new last axis.
inline Tensor complexParts(const Tensor &x) {
  Graph &graph = x.graph();
  ElementType part = x.type() == ElementType::Complex64 ? ElementType::F32 : ElementType::F64;
  Tensor flat = graph.call("complex_parts", x, graph.tensorType(part, Dim(2) * x.size()))[0];
  return reshape(flat, join(x.shape(), Dim(2)));
}

} // namespace nicolo
