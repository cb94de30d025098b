// The `nicolo` process: how a command's end becomes a message and an exit status.
#include "core/MultilineError.h"
#include "tools/CommandLine.h"
#include "tools/Text.h"

#include "llvm/Support/raw_ostream.h"

#include <iostream>

namespace {

enum ExitStatus : uint8_t { Done, Refused, WrongUsage };

ExitStatus run(int argc, char **argv) {
  try {
    if (!nicolo::runCommandLine(argc, argv))
      return WrongUsage;
    llvm::outs().flush();
    if (std::error_code error = llvm::outs().error())
      throw nicolo::Error("nicolo: cannot write to stdout: " + error.message());
    return Done;
  } catch (const std::bad_alloc &) {
    llvm::errs() << "nicolo: out of memory\n";
  } catch (const std::exception &error) {
    for (const std::string &line : nicolo::getErrorLines(error))
      llvm::errs() << nicolo::printable(line) << "\n";
  }
  return Refused;
}

} // namespace

int main(int argc, char **argv) {
  ExitStatus status = run(argc, argv);
  llvm::outs().flush();
  std::cout.flush();
  // Taking ONNX's schemas and LLVM's tables apart would be a tenth of a small compile.
  std::_Exit(status);
}
