// The object file in which a library describes its model and names its functions.
#pragma once

#include "driver/Link.h"

#include "runtime/Abi.h"

namespace nicolo {

/// The descriptor holds a placeholder for the weights in this section.
inline constexpr llvm::StringLiteral weightSection = ".nicolo.weights";
/// And the job's description in this one.
inline constexpr llvm::StringLiteral descriptionSection = ".nicolo.description";

struct Descriptor {
  std::string object;
  std::vector<std::string> exports;
};

/// `prefix` starts the names of the library's functions.
Descriptor emitDescriptor(const LinkJob &job, llvm::StringRef prefix,
                          const rt::WeightFileHeader &weightFile);

} // namespace nicolo
