// A private folder that is removed with all that it holds.
#pragma once

#include "core/Error.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"

namespace nicolo {

class TemporaryFolder {
public:
  TemporaryFolder() {
    if (std::error_code error = llvm::sys::fs::createUniqueDirectory("nicolo", path))
      throw Error("cannot make a temporary folder: " + error.message() + "; set TMPDIR");
  }
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;
  ~TemporaryFolder() { std::ignore = llvm::sys::fs::remove_directories(path); }

  std::string pathOf(const llvm::Twine &name) const { return (path + "/" + name).str(); }

private:
  llvm::SmallString<128> path;
};

} // namespace nicolo
