// Reads a .pb file that holds one TensorProto.
#include "onnx/TensorFile.h"

#include "core/Error.h"
#include "onnx/Tensors.h"

namespace nicolo::onnx {

TensorFile readTensorFile(llvm::StringRef path) {
  ModelFiles files(path);
  proto::TensorProto tensor;
  if (files.contents().size() > INT_MAX ||
      !tensor.ParseFromArray(files.contents().data(), int(files.contents().size())) ||
      !tensor.has_data_type())
    throw Error("this is not an ONNX tensor");
  BlobRef blob = readElements(tensor, &files);
  return {tensor.name(),
          elementTypeFromOnnx(tensor.data_type()),
          {tensor.dims().begin(), tensor.dims().end()},
          Blob::copy(blob->bytes()),
          {tensor.string_data().begin(), tensor.string_data().end()}};
}

} // namespace nicolo::onnx
