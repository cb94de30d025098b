// Finds the node at which two ways of running a model part.
#pragma once

#include "onnx/Outline.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <optional>

namespace nicolo {

struct ValueDifference {
  std::string value;
  std::string text;
};

struct NodeDifference {
  onnx::Outline::Node node;
  ValueDifference difference;
};

/// Computes the named values both ways, and gives the last of them that differs.
using CompareValues =
    llvm::function_ref<std::optional<ValueDifference>(llvm::ArrayRef<std::string>)>;

/// Bisects among the nodes that `output` depends on. Each step compares only the values that are
/// live at a cut, so the nodes before the cut stay fused as they are in the whole model.
std::optional<NodeDifference> findFirstDifference(const onnx::Outline &outline,
                                                  const std::string &output, CompareValues compare);

} // namespace nicolo
