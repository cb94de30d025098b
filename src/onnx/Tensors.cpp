// Turns ONNX's tensors into weights.
#include "onnx/Tensors.h"

#include "core/Error.h"

using namespace mlir;

namespace nicolo::onnx {
namespace {

/// A few bytes of a sparse tensor can ask for any amount of memory.
constexpr int64_t maxDensifiedBytes = int64_t(1) << 30;

using Extents = google::protobuf::RepeatedField<int64_t>;

int64_t countElements(const Extents &dims) {
  // Leaving zeros out keeps every partial product of an empty tensor in range too.
  int64_t count = 1;
  for (int64_t dim : dims) {
    if (dim < 0)
      throw Error("the tensor has the negative dimension " + Twine(dim));
    if (llvm::MulOverflow(count, std::max<int64_t>(dim, 1), count) || count > maxExtent)
      throw Error("the tensor's shape is too large");
  }
  return llvm::is_contained(dims, 0) ? 0 : count;
}

core::TensorType tensorType(MLIRContext *context, int32_t dataType, const Extents &dims) {
  return core::TensorType::get(context, elementTypeFromOnnx(dataType),
                               ArrayRef<Dim>(Dims(dims.begin(), dims.end())));
}

BlobRef adopt(std::vector<char> bytes) {
  auto owner = std::make_shared<std::vector<char>>(std::move(bytes));
  return Blob::own(*owner, owner);
}

BlobRef readExternal(const proto::TensorProto &tensor, ModelFiles *files, uint64_t length) {
  assert(files && "only a model's own tensors have external data");
  StringRef location;
  uint64_t offset = 0;
  for (const proto::StringStringEntryProto &entry : tensor.external_data()) {
    StringRef key = entry.key(), value = entry.value();
    if (key == "location")
      location = value;
    else if ((key == "offset" || key == "length") &&
             value.getAsInteger(10, key == "offset" ? offset : length))
      throw Error("the external data's " + key + " '" + value + "' is not a number");
  }
  return files->read(location, offset, length);
}

/// The low `width` bytes of each value.
template <typename T>
BlobRef narrow(const google::protobuf::RepeatedField<T> &values, size_t width = sizeof(T)) {
  std::vector<char> bytes(values.size() * width);
  for (auto [index, value] : llvm::enumerate(values))
    std::memcpy(&bytes[index * width], &value, width);
  return adopt(std::move(bytes));
}

BlobRef readTypedField(const proto::TensorProto &tensor, ElementType element) {
  switch (element) {
  case ElementType::F32:
  case ElementType::Complex64: return narrow(tensor.float_data());
  case ElementType::F64:
  case ElementType::Complex128: return narrow(tensor.double_data());
  case ElementType::I64: return narrow(tensor.int64_data());
  case ElementType::U32:
  case ElementType::U64: return narrow(tensor.uint64_data(), byteWidth(element));
  default: return narrow(tensor.int32_data(), byteWidth(element));
  }
}

/// Gives a byte to each element of a little-endian stream of `bits`-wide ones.
BlobRef unpack(ArrayRef<char> packed, int64_t count, int bits) {
  std::vector<char> bytes(count);
  for (int64_t index = 0; index < count; ++index) {
    size_t first = index * bits / 8, last = (index * bits + bits - 1) / 8;
    unsigned window = uint8_t(packed[first]) | uint8_t(packed[last]) << 8;
    bytes[index] = static_cast<char>(window >> index * bits % 8 & ((1 << bits) - 1));
  }
  return adopt(std::move(bytes));
}

/// Generated code relies on true being exactly 1.
BlobRef normalizeBools(const BlobRef &blob) {
  std::vector<char> bytes = blob->bytes();
  for (char &byte : bytes)
    byte = byte ? 1 : 0;
  return adopt(std::move(bytes));
}

} // namespace

BlobRef readElements(const proto::TensorProto &tensor, ModelFiles *files) {
  ElementType element = elementTypeFromOnnx(tensor.data_type());
  int64_t count = countElements(tensor.dims());
  if (element == ElementType::String) {
    if (tensor.string_data_size() != count)
      throw Error("the tensor's shape needs " + Twine(count) + " strings, but it has " +
                  Twine(tensor.string_data_size()));
    return Blob::copy({});
  }

  bool external = tensor.data_location() == proto::TensorProto::EXTERNAL;
  bool raw = external || !tensor.raw_data().empty();
  int bits = bitWidth(element);
  // int32_data packs the 2-bit and 4-bit types as raw_data does, but not the 6-bit ones.
  if (element == ElementType::Bool || (bits == 6 && !raw))
    bits = 8;
  uint64_t size = llvm::divideCeil(count * bits, 8);

  BlobRef blob = external ? readExternal(tensor, files, size)
                 : raw    ? Blob::copy({tensor.raw_data().data(), tensor.raw_data().size()})
                          : readTypedField(tensor, element);
  if (blob->bytes().size() != size)
    throw Error(Twine(count) + " elements of " + nameOf(element) + " need " + Twine(size) +
                " bytes, but the tensor has " + Twine(blob->bytes().size()));
  if (element == ElementType::Bool)
    return normalizeBools(blob);
  return bits < 8 ? unpack(blob->bytes(), count, bits) : blob;
}

core::WeightAttr importTensor(MLIRContext *context, const proto::TensorProto &tensor,
                              ModelFiles *files) {
  BlobRef blob = readElements(tensor, files);
  core::TensorType type = tensorType(context, tensor.data_type(), tensor.dims());
  if (type.getElement() == ElementType::String)
    return core::WeightAttr::ofStrings(type, llvm::to_vector_of<StringRef>(tensor.string_data()));
  return core::WeightAttr::get(type, blob);
}

core::WeightAttr importTensor(MLIRContext *context, const proto::SparseTensorProto &sparse,
                              ModelFiles *files) {
  int64_t count = countElements(sparse.dims());
  core::TensorType type = tensorType(context, sparse.values().data_type(), sparse.dims());
  int64_t width = byteWidth(type.getElement());
  if (count * width > maxDensifiedBytes)
    throw Error("the sparse tensor would take more than 1 GiB when dense");

  core::WeightAttr values = importTensor(context, sparse.values(), files);
  core::WeightAttr indices = importTensor(context, sparse.indices(), files);
  // Each value has either its offset or its coordinates.
  SmallVector<int64_t> extents{count};
  if (indices.getTensorType().getRank() == 2)
    extents.assign(sparse.dims().begin(), sparse.dims().end());
  if (!isInteger(indices.getTensorType().getElement()) ||
      indices.size() != values.size() * std::ssize(extents))
    throw Error("the sparse tensor's indices do not match its values");

  bool isString = type.getElement() == ElementType::String;
  std::vector<char> bytes(isString ? 0 : count * width);
  std::vector<StringRef> strings(isString ? count : 0);
  for (int64_t entry = 0, next = 0; entry < values.size(); ++entry) {
    int64_t offset = 0;
    for (int64_t extent : extents) {
      int64_t index = indices.getInteger(next++);
      if (index < 0 || index >= extent)
        throw Error("the sparse tensor's index " + Twine(index) + " is out of range");
      offset = offset * extent + index;
    }
    if (offset >= count)
      throw Error("the sparse tensor is empty, but has values");
    if (isString)
      strings[offset] = values.getString(entry);
    else
      std::memcpy(&bytes[offset * width], &values.getBytes()[entry * width], width);
  }
  return isString ? core::WeightAttr::ofStrings(type, strings)
                  : core::WeightAttr::get(type, adopt(std::move(bytes)));
}

} // namespace nicolo::onnx
