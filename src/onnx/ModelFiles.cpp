// A model's file and its external data files, mapped into memory.
#include "onnx/ModelFiles.h"

#include "core/Error.h"

#include <filesystem>

namespace fs = std::filesystem;

namespace nicolo::onnx {

/// `subject` starts each error message.
static std::shared_ptr<llvm::MemoryBuffer> mapFile(const fs::path &path,
                                                   const llvm::Twine &subject) {
  std::error_code error;
  if (!fs::is_regular_file(path, error))
    throw Error(subject + (error ? error.message() : "this is not a regular file"));
  auto buffer = llvm::MemoryBuffer::getFile(path.string(), /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!buffer)
    throw Error(subject + buffer.getError().message());
  if ((*buffer)->getBuffer().starts_with("version https://git-lfs"))
    throw Error(subject + "this is a Git LFS pointer, not the file itself; run 'git lfs pull'");
  return std::move(*buffer);
}

static bool isInside(const fs::path &file, const fs::path &folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

ModelFiles::ModelFiles(llvm::StringRef modelPath) {
  model.buffer = mapFile(modelPath.str(), "");
  model.path = fs::absolute(modelPath.str());
}

const ModelFiles::File &ModelFiles::open(llvm::StringRef location) {
  if (location == self)
    return model;
  fs::path relative = fs::path(location.str()).lexically_normal();
  if (auto found = external.find(relative); found != external.end())
    return found->second;

  std::string subject = "external data '" + location.str() + "': ";
  if (location.empty() || location.contains('\0'))
    throw Error("the external data has no valid location");
  if (relative.is_absolute() || *relative.begin() == "..")
    throw Error(subject + "the path leaves the model's folder");

  fs::path folder = fs::path(model.path).parent_path();
  std::error_code error;
  fs::path resolved = fs::canonical(folder / relative, error);
  if (error)
    throw Error(subject + error.message());
  // In Hugging Face's cache the model and its data are both links into one folder of blobs.
  if (!isInside(resolved, fs::canonical(folder)) &&
      resolved.parent_path() != fs::canonical(model.path).parent_path())
    throw Error(subject + "a symbolic link leads out of the model's folder");
  return external[relative] = File{folder / relative, mapFile(resolved, subject)};
}

BlobRef ModelFiles::read(llvm::StringRef location, uint64_t offset, uint64_t length) {
  const File &file = open(location);
  uint64_t size = file.buffer->getBufferSize();
  if (offset > size || length > size - offset)
    throw Error("external data '" + location + "' has " + llvm::Twine(size) +
                " bytes, too few for " + llvm::Twine(length) + " at offset " + llvm::Twine(offset));
  llvm::ArrayRef<char> bytes(file.buffer->getBufferStart() + offset, length);
  return length <= Blob::smallSize ? Blob::copy(bytes)
                                   : Blob::mapped(bytes, file.buffer, file.path, offset);
}

std::vector<std::string> ModelFiles::dataFiles() const {
  std::vector<std::string> paths;
  for (const auto &[location, file] : external)
    paths.push_back(file.path);
  return paths;
}

} // namespace nicolo::onnx
