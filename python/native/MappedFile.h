// A file of the user's whose pages a library reads, and which may be overwritten in place.
#pragma once

#include "NumPy.h"

#include <chrono>

namespace nicolo::python {

class MappedFile {
public:
  /// `file` is a nicolo.library.OpenFile.
  explicit MappedFile(const nb::object &file);

  /// Replaces the memory at `address` with `size` bytes of the file from `offset`, read-only.
  void mapAt(uintptr_t address, size_t offset, size_t size) const;
  /// Raises Fail if the file was written to after it was opened. Reading the mapping would then
  /// give other weights, or SIGBUS.
  void checkUnmodified();

private:
  nb::object file;
  int descriptor;
  int64_t fileSize, modificationTime;
  std::chrono::steady_clock::time_point nextCheckTime;
};

} // namespace nicolo::python
