// Escapes paths for a dependency file, and refuses those that have no portable escape.
#include "driver/Depfile.h"

#include "core/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <glob.h>

using llvm::StringRef;

namespace nicolo {
namespace {

[[noreturn]] void refusePath(StringRef path, const llvm::Twine &reason) {
  throw Error("--depfile cannot list '" + path + "': " + reason +
              ", which Make or Ninja would misread; rename it");
}

/// Make expands wildcards, and keeps a word as it is only if it matches no file.
bool matchesOtherFiles(StringRef path) {
  glob_t matches{};
  bool hasMatches = glob(path.str().c_str(), GLOB_NOSORT, nullptr, &matches) == 0;
  hasMatches = hasMatches && (matches.gl_pathc > 1 || path != matches.gl_pathv[0]);
  globfree(&matches);
  return hasMatches;
}

std::string escapePath(StringRef path, bool isTarget) {
  // A home directory, the end of a target, a stripped blank, and an archive member.
  if (path.starts_with('~'))
    refusePath(path, "it starts with '~'");
  if (path.ends_with(':') || path.ends_with(' ') || path.ends_with(')'))
    refusePath(path, "it ends with '" + path.take_back() + "'");
  if (isTarget && path.ends_with('&'))
    refusePath(path, "it ends with '&'");
  std::string escaped;
  for (char character : path) {
    if ((llvm::isASCII(character) && !llvm::isPrint(character)) ||
        StringRef(R"(;|\*<>^`)").contains(character) ||
        (isTarget && StringRef("%=").contains(character)))
      refusePath(path,
                 "it contains the character 0x" + llvm::toHex(StringRef(&character, 1), true));
    if (StringRef(" #:").contains(character))
      escaped += '\\';
    else if (character == '$')
      escaped += '$';
    escaped += character;
  }
  if (matchesOtherFiles(path))
    refusePath(path, "it is a wildcard pattern that matches another file");
  return escaped;
}

} // namespace

std::string renderDepfile(StringRef target, llvm::ArrayRef<std::string> prerequisites) {
  std::string rule = escapePath(target, /*isTarget=*/true) + ":";
  // To Make, "target: a=b" assigns a variable, and "target: c a=b" lists two prerequisites.
  if (prerequisites.front().contains('=')) {
    std::string compiler = llvm::sys::fs::getMainExecutable("nicolo", nullptr);
    if (compiler.contains('='))
      refusePath(prerequisites.front(), "it contains '='");
    rule += " " + escapePath(compiler, /*isTarget=*/false);
  }
  for (const std::string &path : prerequisites)
    rule += " " + escapePath(path, /*isTarget=*/false);
  return rule + "\n";
}

} // namespace nicolo
