// `nicolo kernels merge`: writes one manifest from two.
#include "core/Error.h"
#include "driver/OutputFile.h"
#include "schema/Manifest.h"
#include "tools/Kernels.h"
#include "tools/Text.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace nicolo {

void writeDocument(const std::string &path, llvm::StringRef text) {
  if (path == "-") {
    llvm::outs() << text;
    return;
  }
  llvm::StringRef folder = llvm::sys::path::parent_path(path);
  if (std::error_code error = llvm::sys::fs::create_directories(folder.empty() ? "." : folder))
    throw Error(folder + ": " + error.message());
  writeFile(path, text);
}

void MergeKernelsCommand::execute() const {
  schema::Manifest merged = schema::readManifest(manifest, defaultNamespace);
  if (llvm::sys::fs::access(fallback, llvm::sys::fs::AccessMode::Exist) !=
      std::errc::no_such_file_or_directory)
    merged = mergeManifests(merged, schema::readManifest(fallback, defaultNamespace));
  else if (!fallback.empty())
    llvm::errs() << printable(fallback)
                 << ": warning: there is no such file, so nothing falls back on it\n";
  llvm::SmallString<128> path(outputFolder);
  llvm::sys::path::append(path, "merged.yaml");
  checkOutputPaths(std::string(path), {manifest, fallback});
  writeDocument(std::string(path), renderManifest(merged));
}

} // namespace nicolo
