// Tensors from files, and copies of outputs.
#include "tools/OwnedTensor.h"

#include "tools/Commands.h"
#include "tools/Npy.h"
#include "tools/TensorElements.h"

namespace nicolo {

static onnx::TensorFile copyOf(const nicolo_value &tensor) {
  TensorElements elements{tensor};
  onnx::TensorFile copy{"", elements.type, {tensor.shape, tensor.shape + tensor.rank}};
  const auto *bytes = static_cast<const char *>(tensor.data);
  if (elements.type != ElementType::String)
    copy.elements = Blob::copy({bytes, bytes + elements.count * byteWidth(elements.type)});
  else
    for (nicolo_string string :
         llvm::ArrayRef(static_cast<nicolo_string *>(tensor.data), elements.count))
      copy.strings.emplace_back(string.data, string.size);
  return copy;
}

OwnedTensor::OwnedTensor(const nicolo_value &tensor) : OwnedTensor(copyOf(tensor)) {}

OwnedTensor::OwnedTensor(onnx::TensorFile contents) : file(std::move(contents)) {
  for (const std::string &string : file.strings)
    strings.push_back({string.data(), string.size()});
  value = {NICOLO_TENSOR, static_cast<int32_t>(file.element), std::ssize(file.dims),
           file.dims.data(), const_cast<char *>(file.elements->bytes().data())};
  if (file.element == ElementType::String)
    value.data = strings.data();
}

bool isProtoFile(llvm::StringRef path) { return path.ends_with_insensitive(".pb"); }

onnx::TensorFile readTensor(llvm::StringRef path, const nicolo_type *expected) {
  auto element = static_cast<ElementType>(expected ? tensorWithin(*expected).element_type : 0);
  return blaming(path, [&] {
    return isProtoFile(path) ? onnx::readTensorFile(path) : readNpy(path, element);
  });
}

} // namespace nicolo
