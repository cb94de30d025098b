// Passes a node's attributes on to another operator, and refuses options that are not implemented.
#pragma once

#include "ops/Builder.h"

namespace nicolo {

/// Those of `names` that the node sets, for Builder::apply.
inline llvm::SmallVector<mlir::NamedAttribute> attributesOf(mlir::Operation *op,
                                                            llvm::ArrayRef<llvm::StringRef> names) {
  llvm::SmallVector<mlir::NamedAttribute> attributes;
  for (llvm::StringRef name : names)
    if (mlir::Attribute value = op->getAttr(name))
      attributes.emplace_back(name, value);
  return attributes;
}

inline llvm::SmallVector<mlir::NamedAttribute> convolutionAttributes(mlir::Operation *op) {
  return attributesOf(op, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"});
}

inline void refuseIf(bool isUsed, llvm::StringRef option) {
  if (isUsed)
    Graph::fail(option, " is not supported");
}

} // namespace nicolo
