// What a model declares about its inputs and outputs, for the library to describe itself.
#pragma once

#include "mlir/IR/Attributes.h"
#include "mlir/IR/Types.h"

#include <optional>
#include <string>
#include <vector>

namespace nicolo {

struct Signature {
  struct Dimension {
    std::optional<int64_t> size;
    std::string name; ///< empty if the dimension is fixed or unnamed
  };

  struct Port {
    std::string name;
    /// The declared kind of value and element type: a tensor, sequence, optional or map type.
    mlir::Type type;
    /// The declared dimensions of the tensor, or of the tensors inside; none if no rank is
    /// declared. For outputs they are only a description: the real ones may differ.
    std::optional<std::vector<Dimension>> shape;
    /// Of an input that a caller may leave out: the core::WeightAttr that it then is.
    mlir::Attribute initial = {};
  };

  std::vector<Port> inputs, outputs;
  /// Initialisers that the model lets a caller replace, and that this compile has frozen.
  std::vector<Port> overridable;

  std::string producerName, graphName, graphDescription, domain, description;
  int64_t modelVersion = 0;
  std::vector<std::pair<std::string, std::string>> metadata;
  /// The external data files that the model reads.
  std::vector<std::string> dataFiles;
};

} // namespace nicolo
