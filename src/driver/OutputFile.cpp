// A file that appears whole or not at all.
#include "driver/OutputFile.h"

#include "core/Error.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Signals.h"

#include <filesystem>

using namespace llvm;
namespace fs = llvm::sys::fs;

namespace nicolo {
namespace {

[[noreturn]] void refuse(StringRef path, const Twine &reason) {
  throw nicolo::Error("cannot write '" + path + "': " + reason);
}

int create(StringRef path, StringRef temporary, bool executable) {
  if (fs::exists(path) && !fs::is_regular_file(path))
    refuse(path, "it is not a regular file");
  unsigned mode = executable ? fs::all_all : fs::all_read | fs::all_write;
  int fd = -1;
  // Not LLVM's TempFile, which would replace each '%' in the folder's name as well.
  if (std::error_code error =
          fs::openFileForWrite(temporary, fd, fs::CD_CreateNew, fs::OF_None, mode))
    refuse(path, error.message());
  sys::RemoveFileOnSignal(temporary);
  return fd;
}

std::string temporaryBeside(StringRef path) {
  SmallString<128> suffix;
  fs::createUniquePath(".%%%%%%%%%%%%.tmp", suffix, /*MakeAbsolute=*/false);
  return (path + suffix).str();
}

/// Resolves the symbolic links in as much of `path` as exists.
std::filesystem::path resolvePath(const std::string &path) {
  std::error_code ignored; // The write reports a path that cannot be resolved.
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
}

bool isSameFile(const std::string &first, const std::string &second) {
  if (first.empty() || second.empty())
    return false;
  std::filesystem::path resolved = resolvePath(first);
  return fs::equivalent(first, second) || (!resolved.empty() && resolved == resolvePath(second));
}

} // namespace

OutputFile::OutputFile(StringRef path, bool executable)
    : path(path), temporary(temporaryBeside(path)),
      os(create(path, temporary, executable), /*shouldClose=*/true) {}

OutputFile::~OutputFile() {
  os.close();
  os.clear_error();
  std::remove(temporary.c_str());
  sys::DontRemoveFileOnSignal(temporary);
}

void OutputFile::check() {
  os.flush();
  if (os.has_error())
    refuse(path, os.error().message());
}

void OutputFile::commit() {
  check();
  if (std::error_code error = fs::rename(temporary, path))
    refuse(path, error.message());
}

void writeFile(StringRef path, StringRef bytes) {
  OutputFile file(path);
  file.stream() << bytes;
  file.commit();
}

void checkOutputPaths(ArrayRef<std::string> outputs, ArrayRef<std::string> inputs) {
  for (auto [index, output] : enumerate(outputs)) {
    for (const std::string &input : inputs)
      if (fs::equivalent(output, input))
        refuse(output, "it would replace the input file '" + input + "'");
    for (const std::string &other : outputs.take_front(index))
      if (isSameFile(output, other))
        refuse(output, "the outputs each need a file of their own, and another is '" + other + "'");
  }
}

} // namespace nicolo
