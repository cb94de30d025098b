// Lowers the nodes that the user's manifests supply.
#pragma once

#include "onnx/Node.h"
#include "ops/Builder.h"

namespace nicolo {

struct CustomKernel;

/// The results of the user's C or ONNX function, or nothing if a built-in kernel should run.
/// `runBuiltIn` serves to find the types and shapes that an entry does not state.
std::optional<Results> lowerCustom(Builder &b, const Registry &registry, mlir::Operation *op,
                                   mlir::ValueRange operands,
                                   llvm::function_ref<Results()> runBuiltIn);

/// Evaluates one item of an entry's `shapes`. `?` gives Dim::unknown(), and `*` no shape at all.
std::optional<Dims> evaluateShape(Builder &b, const CustomKernel &kernel, const onnx::Node &node,
                                  llvm::ArrayRef<std::string> parts);

} // namespace nicolo
