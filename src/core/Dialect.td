// The core dialect.
#ifndef NICOLO_CORE_DIALECT
#define NICOLO_CORE_DIALECT

include "mlir/IR/OpBase.td"

def Core_Dialect : Dialect {
  let name = "core";
  let cppNamespace = "::nicolo::core";
  let summary = "The few tensor operations that every ONNX operator is made of";
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{ void registerTypesAndAttributes(); }];
}

#endif
