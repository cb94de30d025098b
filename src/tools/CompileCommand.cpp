// `nicolo compile`: writes a library and its header, or prints one stage.
#include "driver/OutputFile.h"
#include "tools/Commands.h"

namespace nicolo {

void CompileCommand::execute() const {
  blaming(model, [&] {
    if (stage && (output.empty() || output == "-")) {
      emitStage(model, *stage, options, llvm::outs());
    } else if (stage) {
      OutputFile file(output);
      checkOutputPaths(output, emitStage(model, *stage, options, file.stream()));
      file.commit();
    } else {
      compileModel(model, output, options);
    }
  });
}

} // namespace nicolo
