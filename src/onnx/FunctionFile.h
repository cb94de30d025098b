// A user's ONNX function, in a file of its own, as the definition of an operator.
#pragma once

#include "onnx/Node.h"

namespace nicolo::onnx {

class FunctionFile {
public:
  /// The file is a model, or the text of functions alone. `name` may start with "domain::".
  FunctionFile(llvm::StringRef path, llvm::StringRef name);
  ~FunctionFile();

  /// A detached region of one block, with an argument of `operandTypes` for each input that `node`
  /// has. It yields a value for each output that is wanted.
  std::unique_ptr<mlir::Region> expand(const Node &node, mlir::TypeRange operandTypes);

private:
  struct Contents;
  std::unique_ptr<Contents> contents;
};

} // namespace nicolo::onnx
