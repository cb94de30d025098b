// Makes a static library of a model's one object file.
#pragma once

#include "driver/Link.h"
#include "driver/OutputFile.h"

namespace nicolo {

/// Hides every symbol but `exports`, so that each model in a program keeps a runtime of its own.
void writeStaticLibrary(llvm::StringRef object, llvm::ArrayRef<std::string> exports,
                        const LinkJob &job, OutputFile &file);

} // namespace nicolo
