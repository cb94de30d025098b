// Guesses the shapes and values of inputs from the conventions of exporters.
#include "tools/MadeUpInputs.h"

#include "core/Error.h"

#include "runtime/ElementTypes.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

#include <random>

using llvm::ArrayRef;
using llvm::StringRef;

namespace nicolo {
namespace {

constexpr double mostElements = 1e10;

bool mentions(StringRef name, std::initializer_list<StringRef> words) {
  return llvm::any_of(words, [&](StringRef word) { return name.contains_insensitive(word); });
}

int64_t parseSize(StringRef text, const llvm::Twine &option) {
  int64_t size = 0;
  if (text.getAsInteger(10, size) || size < 0)
    throw Error(option + ": '" + text + "' is not a size");
  return size;
}

int64_t guessSize(StringRef input, const nicolo_type &type, int64_t axis) {
  StringRef name = type.dims[axis].name;
  if (mentions(name, {"past"}) && !name.contains('+'))
    return 0;
  if (mentions(name, {"seq", "length", "token"}))
    return 128;
  if (mentions(name, {"batch"}) || (name.empty() && mentions(input, {"state"})) || axis == 0)
    return 1;
  if (mentions(name, {"channel"}) || (type.rank >= 4 && axis == 1 && type.dims[3].size != 3))
    return 3;
  return type.rank == 4 ? 224 : type.rank > 4 ? 32 : 128;
}

/// An integer that is likely to be valid, as a mask, a position, a token or an index.
int64_t guessInteger(const onnx::TensorFile &tensor, int64_t index, uint32_t random) {
  StringRef name = tensor.name;
  if (tensor.element == ElementType::Bool)
    return mentions(name, {"mask"});
  if (name == "sr" || mentions(name, {"sample_rate", "sampling_rate"}))
    return 16000;
  if (mentions(name, {"mask"}) || tensor.dims.empty())
    return 1;
  if (mentions(name, {"position"}))
    return index % tensor.dims.back();
  if (mentions(name, {"type", "segment"}))
    return 0;
  if (bitWidth(tensor.element) <= 16)
    return random % (1U << std::min(bitWidth(tensor.element), 8));
  return random % (mentions(name, {"ids", "token"}) ? 100 : 2);
}

void fill(onnx::TensorFile &tensor, int64_t count) {
  std::mt19937 random(llvm::xxh3_64bits(tensor.name));
  if (tensor.element == ElementType::String) {
    for (int64_t i = 0; i < count; ++i)
      tensor.strings.push_back("word" + std::to_string(random() % 100));
    return;
  }
  std::vector<char> bytes(count * rt::elementInfo(int64_t(tensor.element)).bytes);
  ElementType type = tensor.element == ElementType::Complex64    ? ElementType::F32
                     : tensor.element == ElementType::Complex128 ? ElementType::F64
                                                                 : tensor.element;
  int64_t width = byteWidth(type);
  bool isMask = mentions(tensor.name, {"mask"});
  for (int64_t i = 0; i < std::ssize(bytes) / width; ++i) {
    uint64_t bits = 0;
    if (isFloat(type)) {
      // Positive, so that logarithms and roots are defined.
      llvm::APFloat value(isMask ? 1.0F : float((random() >> 8) + 1) * 0x1p-24F);
      bool isInexact = false;
      value.convert(floatSemantics(type), llvm::APFloat::rmNearestTiesToEven, &isInexact);
      bits = value.bitcastToAPInt().getZExtValue();
    } else {
      bits = guessInteger(tensor, i, random());
    }
    std::memcpy(&bytes[i * width], &bits, width);
  }
  tensor.elements = Blob::copy(bytes);
}

ArrayRef<nicolo_dim> dimsOf(const nicolo_type &type) {
  const nicolo_type &tensor = tensorWithin(type);
  return {tensor.dims, size_t(std::max<int64_t>(tensor.rank, 0))};
}

} // namespace

const nicolo_type &tensorWithin(const nicolo_type &type) {
  return type.inner ? tensorWithin(*type.inner) : type;
}

MadeUpInputs::MadeUpInputs(const InputSizes &sizes, ArrayRef<nicolo_port> ports) {
  for (StringRef setting : sizes.dims) {
    std::string option = "--size " + setting.str();
    auto [name, size] = setting.rsplit('=');
    if (llvm::none_of(ports, [&](const nicolo_port &port) {
          return llvm::any_of(dimsOf(*port.type), [&](nicolo_dim dim) { return name == dim.name; });
        }))
      throw Error(option + ": no input has a dimension named '" + name + "'");
    dims[name] = parseSize(size, option);
  }
  for (StringRef setting : sizes.shapes) {
    std::string option = "--input-shape " + setting.str();
    auto [name, text] = setting.rsplit('=');
    const auto *port = llvm::find_if(ports, [&](nicolo_port port) { return name == port.name; });
    if (port == ports.end())
      throw Error(option + ": the model has no input '" + name + "'");
    std::vector<int64_t> &shape = shapes[name] = {};
    if (!text.empty())
      for (StringRef size : llvm::split(text, 'x'))
        shape.push_back(parseSize(size, option));
    learn(*port->type, shape);
  }
}

void MadeUpInputs::learn(const nicolo_type &type, ArrayRef<int64_t> shape) {
  for (auto [dim, size] : llvm::zip(dimsOf(type), shape))
    if (dim.name)
      dims.try_emplace(dim.name, size);
}

bool MadeUpInputs::hasShapeFor(const nicolo_port &port) const {
  return shapes.contains(port.name) || tensorWithin(*port.type).rank >= 0;
}

std::vector<int64_t> MadeUpInputs::shapeFor(const nicolo_port &port) {
  if (shapes.contains(port.name))
    return shapes.at(port.name);
  const nicolo_type &type = tensorWithin(*port.type);
  if (!hasShapeFor(port))
    throw Error("input '" + StringRef(port.name) + "' has no rank; give a file or --input-shape");
  std::vector<int64_t> shape;
  for (auto [axis, dim] : llvm::enumerate(dimsOf(type)))
    shape.push_back(dim.size >= 0 ? dim.size
                    : dim.name && dims.contains(dim.name)
                        ? dims.at(dim.name)
                        : guessSize(port.name, type, int64_t(axis)));
  // Exporters also write "?" for a dimension that has no name.
  learn(type, shape);
  dims.erase("?");
  return shape;
}

onnx::TensorFile MadeUpInputs::make(const nicolo_port &port) {
  if (port.type->kind == NICOLO_MAP)
    throw Error("input '" + StringRef(port.name) + "' is a map, which cannot be made up");
  auto element = static_cast<ElementType>(tensorWithin(*port.type).element_type);
  onnx::TensorFile tensor{port.name, element, shapeFor(port)};
  double count = llvm::product_of(tensor.dims, 1.0);
  if (count > mostElements)
    throw Error("input '" + tensor.name + "' is too large to be made up");
  fill(tensor, int64_t(count));
  return tensor;
}

} // namespace nicolo
