// A file that appears whole or not at all.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/raw_ostream.h"

namespace nicolo {

/// Writes to a temporary file beside `path`, because overwriting a mapped library would crash the
/// programs that use it. Failures throw an Error that names the path.
class OutputFile {
public:
  explicit OutputFile(llvm::StringRef path, bool executable = false);
  ~OutputFile();

  llvm::raw_fd_ostream &stream() { return os; }
  /// Flushes, and throws if any write has failed.
  void check();
  /// Checks, and renames.
  void commit();

private:
  std::string path;
  std::string temporary;
  llvm::raw_fd_ostream os;
};

void writeFile(llvm::StringRef path, llvm::StringRef bytes);

/// Throws if one of `outputs` is the same file as another, or as one of `inputs`, under any name.
/// Empty paths are ignored.
void checkOutputPaths(llvm::ArrayRef<std::string> outputs, llvm::ArrayRef<std::string> inputs);

} // namespace nicolo
