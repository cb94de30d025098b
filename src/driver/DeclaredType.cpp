// A port's type in the form that the C interface describes it.
#include "driver/DeclaredType.h"

#include "core/Types.h"

namespace nicolo {

DeclaredType::DeclaredType(mlir::Type declared, const Signature::Port &port) {
  auto holds = [&](int32_t kind, mlir::Type content) {
    inner.reset(new DeclaredType(content, port));
    type.kind = kind;
    type.inner = &inner->type;
  };
  if (auto sequence = mlir::dyn_cast<core::SequenceType>(declared)) {
    holds(NICOLO_SEQUENCE, sequence.getContent());
  } else if (auto optional = mlir::dyn_cast<core::OptionalType>(declared)) {
    holds(NICOLO_OPTIONAL, optional.getContent());
  } else if (auto map = mlir::dyn_cast<core::MapType>(declared)) {
    holds(NICOLO_MAP, map.getContent());
    type.element_type = static_cast<int32_t>(map.getKey());
  } else if (auto tensor = mlir::dyn_cast<core::TensorType>(declared)) {
    type.kind = NICOLO_TENSOR;
    type.element_type = static_cast<int32_t>(tensor.getElement());
    if (!port.shape)
      return;
    for (const Signature::Dimension &dim : *port.shape)
      dims.push_back({dim.size.value_or(-1), dim.name.empty() ? nullptr : dim.name.c_str()});
    type.rank = std::ssize(dims);
    type.dims = dims.data();
  }
}

} // namespace nicolo
