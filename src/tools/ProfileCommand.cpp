// `nicolo profile`: shows where a model's time goes.
#include "driver/OutputFile.h"
#include "tools/Commands.h"
#include "tools/InputFiles.h"
#include "tools/ProfileReport.h"
#include "tools/Text.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

namespace nicolo {

void ProfileCommand::execute() const {
  LoadedModel loaded =
      blaming(model, [&] { return LoadedModel(model, options, threads, /*observed=*/true); });
  InputFiles files(inputs, loaded, &sizes);
  blaming(model, [&] {
    checkOutputPaths({pageFile, traceFile}, loaded.getSourceFiles());
    checkOutputPaths({pageFile, traceFile}, files.getPaths());
    Profile profile = measureProfile(loaded, files, seconds);
    profile.model = llvm::sys::path::filename(model);
    if (!pageFile.empty())
      writeFile(pageFile, profileAsPage(profile));
    if (!traceFile.empty())
      writeFile(traceFile, llvm::formatv("{0}\n", profileAsTrace(profile)).str());
    if (asJson)
      return printJson(profileAsJson(profile));
    printProfile(llvm::outs(), profile, order, top);
  });
}

} // namespace nicolo
