// A model's file and its external data files, mapped into memory.
#pragma once

#include "core/Weights.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/MemoryBuffer.h"

#include <map>
#include <optional>
#include <vector>

namespace nicolo::onnx {

class ModelFiles {
public:
  /// The location that stands for the model file itself. No file can have this name.
  static constexpr llvm::StringRef self{"\0", 1};

  explicit ModelFiles(llvm::StringRef modelPath);

  llvm::StringRef contents() const { return model.buffer->getBuffer(); }

  /// Bytes of the file at `location`, which may not leave the model's folder.
  BlobRef read(llvm::StringRef location, uint64_t offset, uint64_t length);

  /// The absolute paths of the external files that have been read.
  std::vector<std::string> dataFiles() const;

private:
  struct File {
    std::string path;
    std::shared_ptr<llvm::MemoryBuffer> buffer;
  };

  const File &open(llvm::StringRef location);

  File model;
  std::map<std::string, File> external;
};

} // namespace nicolo::onnx
