// The errors whose cause is a shape, which lowering handles differently from all others.
#pragma once

#include "core/Dim.h"
#include "core/Error.h"

namespace nicolo {

/// The operands are invalid for the operator. In a branch that may never be taken, this becomes a
/// run-time check. Any other Error, such as an unsupported feature, refuses the whole model.
class ShapeError : public Error {
public:
  using Error::Error;
};

/// The operator needs `extent` as a constant, because it determines a rank or a number of axes.
/// Lowering retries the node once for each value.
class DynamicExtentError : public Error {
public:
  DynamicExtentError(const llvm::Twine &message, Dim extent)
      : Error(message), extent(std::move(extent)) {}

  Dim extent;
};

} // namespace nicolo
