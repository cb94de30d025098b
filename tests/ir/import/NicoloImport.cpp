// nicolo-import: prints what the importer makes of a model, before any lowering.
#include "core/Error.h"
#include "onnx/FunctionBody.h"
#include "onnx/Import.h"
#include "onnx/Ops.h"
#include "onnx/TensorFile.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"

namespace cl = llvm::cl;

namespace nicolo {
namespace {

std::string print(mlir::ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream out(text);
  module.print(out, mlir::OpPrintingFlags().enableDebugInfo().useLocalScope());
  return text + "\n";
}

/// Replaces each of the graph's nodes that has a function body by that body.
void expand(mlir::ModuleOp module) {
  mlir::Block &graph = module.lookupSymbol<mlir::func::FuncOp>("main").front();
  for (mlir::Operation &op : llvm::make_early_inc_range(graph)) {
    if (!onnx::hasFunctionBody(&op))
      continue;
    std::unique_ptr<mlir::Region> body = onnx::expandFunctionBody(&op, op.getOperandTypes());
    mlir::OpBuilder builder(&op);
    mlir::IRMapping values;
    values.map(body->getArguments(), op.getOperands());
    for (mlir::Operation &inner : body->front().without_terminator())
      builder.clone(inner, values);
    auto yielded = body->front().getTerminator()->operand_begin();
    for (mlir::Value result : op.getResults())
      if (!mlir::isa<mlir::NoneType>(result.getType()))
        result.replaceAllUsesWith(values.lookup(*yielded++));
    op.erase();
  }
  auto function = mlir::cast<mlir::func::FuncOp>(graph.getParentOp());
  function.setType(mlir::FunctionType::get(module.getContext(), graph.getArgumentTypes(),
                                           graph.getTerminator()->getOperandTypes()));
}

void printPorts(llvm::StringRef role, llvm::ArrayRef<Signature::Port> ports) {
  for (const Signature::Port &port : ports) {
    llvm::outs() << role << " " << port.name << ": " << port.type;
    if (port.shape)
      for (const Signature::Dimension &dim : *port.shape)
        llvm::outs() << " " << (dim.size ? std::to_string(*dim.size) : "'" + dim.name + "'");
    llvm::outs() << "\n";
  }
}

/// Prints the module and its signature as they are after being printed and parsed again.
void printModel(mlir::ModuleOp module) {
  auto parsed = mlir::parseSourceString<mlir::ModuleOp>(print(module), module.getContext());
  if (!parsed || mlir::failed(mlir::verify(module)))
    throw Error("the imported module does not read back");
  llvm::outs() << print(*parsed);

  Signature signature = onnx::readSignature(*parsed);
  printPorts("input", signature.inputs);
  printPorts("output", signature.outputs);
  printPorts("overridable", signature.overridable);
  for (const auto &[key, value] : signature.metadata)
    llvm::outs() << "metadata " << key << ": " << value << "\n";
  for (const std::string &file : signature.dataFiles)
    llvm::outs() << "data " << file << "\n";
}

void printTensor(const onnx::TensorFile &tensor) {
  llvm::outs() << tensor.name << ": " << nameOf(tensor.element) << "[";
  llvm::interleaveComma(tensor.dims, llvm::outs());
  llvm::outs() << "] " << llvm::toHex(llvm::toStringRef(tensor.elements->bytes()))
               << llvm::join(tensor.strings, "|") << "\n";
}

} // namespace
} // namespace nicolo

int main(int argc, char **argv) {
  cl::opt<std::string> path(cl::Positional, cl::Required, cl::desc("MODEL or TENSOR.pb"));
  cl::list<std::string> dims("dim"), shapes("shape"), overridable("overridable");
  cl::opt<bool> expand("expand", cl::desc("Expand ONNX function bodies"));
  cl::ParseCommandLineOptions(argc, argv);

  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  try {
    if (path.ends_with(".pb")) {
      nicolo::printTensor(nicolo::onnx::readTensorFile(path));
      return 0;
    }
    auto module = nicolo::onnx::importModel(context, path, {dims, shapes, overridable});
    if (expand)
      nicolo::expand(*module);
    nicolo::printModel(*module);
  } catch (const nicolo::Error &error) {
    llvm::errs() << error.what() << "\n";
    return 1;
  }
  return 0;
}
