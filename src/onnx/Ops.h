// The onnx dialect: one op for each ONNX operator, generated from its schema.
//
// An input that a node leaves out is not among the op's operands, and its accessor gives null. An
// op has all its declared results, and those left out have type `none`.
#pragma once

#include "core/Types.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"

namespace nicolo::onnx {

class OperatorTable;

/// The name for messages: "Relu", "ai.onnx.ml::Scaler". It serves onnx.unknown too.
std::string operatorName(mlir::Operation *op);

/// The version of the schema that the model's node used, before the importer upgraded it.
int originalVersion(mlir::Operation *op);

/// Throws unless the schema allows these types, one for each of the op's operands.
void checkOperandTypes(mlir::Operation *op, mlir::TypeRange operandTypes);

/// Whether `type` is, or may turn out to be, one of `types`: ONNX's spellings between spaces.
bool fitsTypes(mlir::Type type, llvm::StringRef types);

// What the generated ops share.

/// `inputs` are in the schema's order, with null for one that is left out. Results get the types
/// that the schema's constraints imply.
void buildOperator(mlir::OpBuilder &builder, mlir::OperationState &state,
                   llvm::ArrayRef<mlir::Value> inputs,
                   llvm::ArrayRef<mlir::NamedAttribute> attributes, unsigned variadicResults);
mlir::ParseResult parseOperator(mlir::OpAsmParser &parser, mlir::OperationState &state);
void printOperator(mlir::OpAsmPrinter &printer, mlir::Operation *op);
llvm::SmallVector<llvm::StringRef> stringsOf(mlir::ArrayAttr strings);

} // namespace nicolo::onnx

#include "onnx/Dialect.h.inc"

#define GET_OP_CLASSES
#include "onnx/Ops.h.inc"
