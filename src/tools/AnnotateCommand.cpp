// `nicolo annotate`: writes a model as a binary ONNX file whose outputs declare their real types.
#include "driver/OutputFile.h"
#include "driver/Pipeline.h"
#include "onnx/Import.h"
#include "onnx/ModelFiles.h"
#include "onnx/ModelParser.h"
#include "onnx/ProtoTypes.h"
#include "ops/CustomKernels.h"
#include "ops/Lower.h"
#include "tools/Commands.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include "onnx/checker.h"

namespace nicolo {

void AnnotateCommand::execute() const {
  blaming(model, [&] {
    mlir::DialectRegistry dialects;
    registerDialects(dialects);
    mlir::MLIRContext context(dialects, mlir::MLIRContext::Threading::DISABLED);
    context.loadAllAvailableDialects();
    auto module = onnx::importModel(context, model, {});
    CustomKernels custom(manifests);
    checkOutputPaths(output, model);
    checkOutputPaths(output, onnx::readSignature(*module).dataFiles);
    checkOutputPaths(output, custom.files());
    lowerOperators(*module, Registry(Provider::Portable, &custom));

    // parseModel leaves the large tensors of a binary model in their file.
    onnx::ModelFiles files(model);
    proto::ModelProto annotated;
    if (!annotated.ParseFromString(files.contents().str()) || !annotated.has_graph())
      annotated = onnx::parseModel(files.contents());
    auto main = module->lookupSymbol<mlir::func::FuncOp>("main");
    for (auto [port, type] :
         llvm::zip_equal(*annotated.mutable_graph()->mutable_output(), main.getResultTypes()))
      *port.mutable_type() = onnx::exportType(type);
    try {
      if (check)
        proto::checker::check_model(annotated, /*full_check=*/true);
    } catch (const std::exception &error) {
      throw MultilineError::splitLines(error.what());
    }
    writeFile(output, annotated.SerializeAsString());
  });
}

} // namespace nicolo
