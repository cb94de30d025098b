// An Error whose message has several lines.
#pragma once

#include "core/Error.h"

#include "llvm/ADT/StringExtras.h"

#include <vector>

namespace nicolo {

/// Each line is printed with its control characters escaped, as the whole of a plain Error is. So
/// a newline in a name from the model never starts a line.
class MultilineError : public Error {
public:
  explicit MultilineError(std::vector<std::string> lines)
      : Error(llvm::join(lines, "\n")), lines(std::move(lines)) {}

  /// For the report of another tool, such as the linker.
  static MultilineError splitLines(llvm::StringRef text) {
    std::vector<std::string> lines;
    for (llvm::StringRef line : llvm::split(text.rtrim(), '\n'))
      lines.emplace_back(line);
    return MultilineError(std::move(lines));
  }

  std::vector<std::string> lines;
};

inline std::vector<std::string> getErrorLines(const std::exception &error) {
  const auto *multiline = dynamic_cast<const MultilineError *>(&error);
  return multiline ? multiline->lines : std::vector<std::string>{error.what()};
}

} // namespace nicolo
