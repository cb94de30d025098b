// Hands a fuzzer's bytes to a reader of files, which may refuse them but nothing worse.
#pragma once

#include "core/Error.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/raw_ostream.h"

namespace nicolo {

inline int readAsFile(llvm::StringRef bytes, llvm::function_ref<void(llvm::StringRef path)> read) {
  llvm::SmallString<64> path;
  int descriptor = -1;
  llvm::cantFail(llvm::errorCodeToError(
      llvm::sys::fs::createTemporaryFile("nicolo-fuzz", "", descriptor, path)));
  llvm::FileRemover remover(path);
  llvm::raw_fd_ostream(descriptor, /*shouldClose=*/true) << bytes;
  try {
    read(path);
  } catch (const Error &error) {
    if (llvm::StringRef(error.what()).starts_with("internal error"))
      throw;
  }
  return 0;
}

} // namespace nicolo
