// `nicolo cache`: shows or clears the libraries that python/nicolo/store.py keeps.
#include "tools/Commands.h"
#include "tools/Text.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

#include <filesystem>

namespace fs = std::filesystem;

namespace nicolo {
namespace {

fs::path cacheFolder() {
  auto setting = [](const char *name) { return llvm::StringRef(std::getenv(name)).str(); };
  if (std::string folder = setting("NICOLO_CACHE_DIR"); !folder.empty())
    return fs::absolute(folder);
  if (std::string folder = setting("XDG_CACHE_HOME"); !folder.empty())
    return fs::absolute(folder) / "nicolo";
  llvm::SmallString<128> home;
  if (!llvm::sys::path::home_directory(home))
    throw Error("nicolo: there is no home folder; set NICOLO_CACHE_DIR");
  return fs::path(home.c_str()) / ".cache" / "nicolo";
}

/// ENTRY_NAME in python/nicolo/store.py. Any other file is the user's.
bool isCacheEntry(const fs::directory_entry &entry) {
  static const llvm::Regex name(
      R"(^[0-9a-f]{64}(-nicolo\.json|(-cpu-.+)?-[0-9a-f]{16}\.so(\.lock)?)$)");
  return name.match(entry.path().filename().string()) && !entry.is_symlink();
}

} // namespace

void CacheCommand::execute() const {
  fs::path folder = cacheFolder();
  uintmax_t libraries = 0, bytes = 0;
  try {
    for (const fs::path &directory : {folder / "v1", folder / "v1-public"}) {
      if (!fs::is_directory(directory))
        continue;
      for (const fs::directory_entry &entry : fs::directory_iterator(directory)) {
        std::error_code skipped;
        uintmax_t size = entry.file_size(skipped);
        if (skipped || !isCacheEntry(entry)) // It is a directory, or it has just been removed.
          continue;
        bytes += size;
        libraries += entry.path().extension() == ".so";
        if (clear)
          fs::remove(entry);
      }
    }
  } catch (const fs::filesystem_error &error) {
    throw Error(error.path1().string() + ": " + error.code().message());
  }
  llvm::outs() << llvm::formatv(
      "{0}: {1}{2} {3}, {4:f1} MiB\n", printable(folder.string()), clear ? "removed " : "",
      libraries, libraries == 1 ? "library" : "libraries", static_cast<double>(bytes) / (1 << 20));
}

} // namespace nicolo
