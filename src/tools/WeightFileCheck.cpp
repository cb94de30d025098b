// Checks a weight file against the digest in its header.
#include "tools/WeightFileCheck.h"

#include "core/Error.h"

#include "runtime/WeightDigest.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using llvm::StringRef;

namespace nicolo {

bool verifyWeightFile(StringRef path) {
  if (!llvm::sys::fs::is_regular_file(path))
    return false;
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  StringRef bytes = file ? (*file)->getBuffer() : "";
  rt::WeightFileHeader header;
  StringRef magic(header.magic, sizeof header.magic);
  if (!bytes.starts_with(magic.drop_back()))
    return false;
  if (!bytes.starts_with(magic))
    throw Error("the weight file has the format " + bytes.take_front(magic.size()) + ", and only " +
                magic + " can be verified; compile the model again");
  if (bytes.size() < header.weightsOffset)
    throw Error("the weight file is damaged: it ends within its header");
  std::memcpy(&header, bytes.data(), sizeof header);
  if (bytes.size() != header.fileBytes)
    throw Error("the weight file is damaged: it has " + llvm::Twine(bytes.size()) +
                " bytes; expected " + llvm::Twine(header.fileBytes));
  if (!rt::hasValidDigest(bytes.data()))
    throw Error("the weight file is damaged: its contents do not match its digest");
  return true;
}

} // namespace nicolo
