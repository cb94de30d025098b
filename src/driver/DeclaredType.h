// A port's type in the form that the C interface describes it.
#pragma once

#include "core/Signature.h"

#include "nicolo.h"

#include <memory>

namespace nicolo {

/// Borrows the names of the port's dimensions.
class DeclaredType {
public:
  explicit DeclaredType(const Signature::Port &port) : DeclaredType(port.type, port) {}

  const nicolo_type &get() const { return type; }

private:
  DeclaredType(mlir::Type declared, const Signature::Port &port);

  nicolo_type type{NICOLO_NONE, 0, -1, nullptr, nullptr};
  std::vector<nicolo_dim> dims;
  std::unique_ptr<DeclaredType> inner;
};

} // namespace nicolo
