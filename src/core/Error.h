// The exception by which the compiler refuses its input.
#pragma once

#include "llvm/ADT/Twine.h"

#include <stdexcept>

namespace nicolo {

/// Says what is wrong and, where possible, what to do. LLVM is built without exceptions, so an
/// Error must be caught before it would unwind through one of LLVM's or MLIR's own frames.
class Error : public std::runtime_error {
public:
  explicit Error(const llvm::Twine &message) : std::runtime_error(message.str()) {}
};

} // namespace nicolo
