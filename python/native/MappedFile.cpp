// Maps a part of a file, and detects writes to the file.
#include "MappedFile.h"

#include "Errors.h"

#include <sys/mman.h>
#include <sys/stat.h>

namespace nicolo::python {

MappedFile::MappedFile(const nb::object &file)
    : file(file), descriptor(nb::cast<int>(file.attr("descriptor"))),
      fileSize(nb::cast<int64_t>(file.attr("size"))),
      modificationTime(nb::cast<int64_t>(file.attr("modification_time_ns"))) {}

void MappedFile::mapAt(uintptr_t address, size_t offset, size_t size) const {
  size_t head = offset % getpagesize();
  if (mmap(reinterpret_cast<void *>(address - head), head + size, PROT_READ,
           MAP_PRIVATE | MAP_FIXED, descriptor, static_cast<off_t>(offset - head)) == MAP_FAILED)
    fail("InvalidLibrary", nb::str("cannot map the weights: {}").format(strerror(errno)));
}

void MappedFile::checkUnmodified() {
  // fstat takes longer than a small run, and the truncation of a mapped file longer than this.
  constexpr std::chrono::microseconds checkInterval(25);
  auto now = std::chrono::steady_clock::now();
  if (now < nextCheckTime)
    return;
  struct stat status{};
  // A network file system may fail fstat for a file that was replaced by rename.
  if (fstat(descriptor, &status) == 0 &&
      (status.st_size != fileSize ||
       status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec != modificationTime))
    callMethod(file, "raise_modified");
  nextCheckTime = now + checkInterval;
}

} // namespace nicolo::python
