// The bytes of constant tensors: in a mapped file, or in memory that the compiler can free.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"

#include <memory>
#include <string>

namespace nicolo {

class Blob;

/// A shared handle. Small blobs compare by content, and others by identity.
class BlobRef {
public:
  BlobRef() = default;
  explicit BlobRef(std::shared_ptr<Blob> blob);
  Blob *operator->() const { return blob.get(); }
  explicit operator bool() const { return blob != nullptr; }
  bool operator==(const BlobRef &other) const;
  friend llvm::hash_code hash_value(const BlobRef &ref) { return ref.hash; }

private:
  std::shared_ptr<Blob> blob;
  llvm::hash_code hash = 0;
};

class Blob {
public:
  /// Blobs of at most this many bytes are always in memory, and print inline.
  static constexpr size_t smallSize = 256;

  static BlobRef copy(llvm::ArrayRef<char> bytes);
  /// `bytes` stay valid while `owner` lives.
  static BlobRef own(llvm::ArrayRef<char> bytes, std::shared_ptr<const void> owner);
  /// `bytes` are a read-only mapping of `file` from `offset`, which lasts while `owner` lives.
  static BlobRef mapped(llvm::ArrayRef<char> bytes, std::shared_ptr<const void> owner,
                        std::string file, uint64_t offset);

  llvm::ArrayRef<char> bytes() const { return data; }
  bool isSmall() const { return size <= smallSize; }
  /// Empty unless the bytes are in a file.
  const std::string &file() const { return path; }
  uint64_t offset() const { return start; }

  /// Gives back the memory of bytes that nobody will read again. MLIR never frees an attribute.
  void release();

private:
  llvm::ArrayRef<char> data;
  size_t size = 0;
  std::shared_ptr<const void> owner;
  std::string path;
  uint64_t start = 0;
};

} // namespace nicolo
