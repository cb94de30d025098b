// Moves values into and out of optionals.
#pragma once

#include "ops/Builder.h"

namespace nicolo {

/// The type of a heap value, from the type by which a sequence or an optional holds it.
inline mlir::Type heapType(mlir::Type content) {
  return llvm::isa<core::TensorType>(content) ? core::BoxType::get(content.getContext(), content)
                                              : content;
}

/// The inverse.
inline mlir::Type contentType(mlir::Type heap) {
  auto box = llvm::dyn_cast<core::BoxType>(heap);
  return box ? box.getContent() : heap;
}

/// An optional that holds a heap value.
inline mlir::Value optionalOf(Graph &graph, mlir::Value value) {
  mlir::Type type = core::OptionalType::get(graph.context(), contentType(value.getType()));
  return graph.call("optional_construct", value, type)[0];
}

/// The heap value in an optional. An empty one fails the run.
inline mlir::Value valueIn(Graph &graph, mlir::Value optional) {
  mlir::Type content = llvm::cast<core::OptionalType>(optional.getType()).getContent();
  return graph.call("optional_get", optional, heapType(content))[0];
}

} // namespace nicolo
