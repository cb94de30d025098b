// The schema behind each op of the dialect, and how an op's operands line up with it.
#pragma once

#include "core/ElementType.h"
#include "schema/Operator.h"

#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringMap.h"

#include <deque>
#include <mutex>

namespace nicolo::onnx {

/// Set on an op whose node used an older schema than the dialect's.
inline constexpr llvm::StringLiteral versionAttribute = "onnx.version";

class OperatorTable {
public:
  OperatorTable();
  static const OperatorTable &of(mlir::MLIRContext *context);

  /// Null for an operator that is not in the ledger.
  const schema::Operator *find(llvm::StringRef domain, llvm::StringRef name) const;
  /// Null for an op that is not an operator.
  const schema::Operator *find(mlir::OperationName name) const;

private:
  /// Described in full at its first use, since a model uses few operators.
  struct Entry {
    std::once_flag described;
    schema::Operator op;
  };
  static const schema::Operator *describe(Entry *entry);

  std::deque<Entry> entries;
  llvm::StringMap<Entry *> byOpName, byDisplayName;
};

/// The schema of an op that is an operator.
const schema::Operator &operatorOf(mlir::OperationName name);

/// The parameter for a node's input or output at `position`: a variadic one takes all that remain.
const schema::Parameter &parameterAt(llvm::ArrayRef<schema::Parameter> parameters, size_t position);

/// Spreads `items`, one for each of the op's operands, over the node's input positions. Inputs
/// that are left out are null, or cut off at the end.
llvm::SmallVector<mlir::Value> byPosition(mlir::Operation *op, mlir::ValueRange items);
llvm::SmallVector<mlir::Type> byPosition(mlir::Operation *op, mlir::TypeRange items);

/// ONNX's name for an element type: "float", "int64".
std::string spell(ElementType element);

/// Throws unless `schema` allows these types, by position and with null for an input left out.
void checkInputTypes(const schema::Operator &schema, llvm::ArrayRef<mlir::Type> inputTypes);

/// The type that the schema's constraints imply for one output.
mlir::Type deduceType(mlir::MLIRContext *context, const schema::Operator &schema,
                      const schema::Parameter &output, llvm::ArrayRef<mlir::Value> inputs);

/// The result types that the schema's constraints imply. They never have a shape.
llvm::SmallVector<mlir::Type> deduceResultTypes(mlir::OperationName name,
                                                llvm::ArrayRef<mlir::Value> inputs,
                                                unsigned variadicResults);

} // namespace nicolo::onnx
