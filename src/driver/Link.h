// The link step: from a model's object files and weights to a library and its header.
#pragma once

#include "core/Signature.h"

#include "llvm/ADT/ArrayRef.h"

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace nicolo {

struct WeightPiece {
  uint64_t offset = 0; ///< from where the weights start
  llvm::ArrayRef<char> bytes;
  std::function<void()> written; ///< if set, called once `bytes` are needed no more
};

/// The model's code for one CPU.
struct CpuVariant {
  std::string cpu;
  std::string features; ///< all that the code may use, as `resolveMachine` gives them
  std::string main;     ///< the name of its `nicolo_model_main`
};

struct LinkJob {
  std::string triple;
  std::vector<CpuVariant> variants;
  Signature signature;
  std::vector<std::string> objects; ///< their bytes
  std::vector<std::string> files;   ///< the absolute paths of further objects and archives
  std::vector<WeightPiece> weights; ///< in any order; gaps read as zero
  uint64_t weightBytes = 0;
  /// By position, where the weights hold the numbers of an input that has an initial value.
  std::map<size_t, uint64_t> initialOffsets;
  std::string description; ///< JSON, for `nicolo inspect` to find in the library
  std::string output;      ///< the path of libNAME.so or libNAME.a; NAME.h goes beside it
  std::string weightFile;  ///< its path, if the weights are to be kept apart

  bool isStatic() const { return output.ends_with(".a"); }
};

/// The path of NAME.h.
std::string getHeaderPath(const LinkJob &job);

/// Replaces the files by rename, or throws and leaves them alone. lld is not re-entrant, so only
/// one thread may link at a time.
void linkLibrary(const LinkJob &job);

} // namespace nicolo
