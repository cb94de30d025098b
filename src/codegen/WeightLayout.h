// Where each weight lies in a library, which may hold a program for each of several CPUs.
#pragma once

#include "core/Weights.h"

#include "llvm/ADT/DenseMap.h"

#include <vector>

namespace nicolo {

class WeightLayout {
public:
  /// From where the weights start. A blob that is new goes at the end.
  uint64_t offsetOf(const BlobRef &blob);
  /// From here on, a blob with the same bytes as one of the earlier programs' takes no room.
  void beginProgram();

  std::vector<std::pair<BlobRef, uint64_t>> pieces; ///< with their offsets, in order
  uint64_t bytes = 0;

private:
  llvm::DenseMap<const Blob *, uint64_t> current;
  llvm::DenseMap<llvm::StringRef, uint64_t> earlier;
};

} // namespace nicolo
