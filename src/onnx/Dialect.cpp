// Registers the onnx dialect.
#include "onnx/OperatorTable.h"
#include "onnx/Ops.h"

#include "onnx/Dialect.cpp.inc"

void nicolo::onnx::OnnxDialect::initialize() {
  registerOnnxDialectOperations(this);
  operators = std::make_shared<OperatorTable>();
}
