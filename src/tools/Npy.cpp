// NumPy's .npy files.
#include "tools/Npy.h"

#include "core/Error.h"
#include "driver/OutputFile.h"

#include "runtime/ElementTypes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Regex.h"

#include <numeric>

using llvm::StringRef;

namespace nicolo {
namespace {

constexpr llvm::StringLiteral magic = "\x93NUMPY";

constexpr std::pair<ElementType, llvm::StringLiteral> typeCodes[] = {
    {ElementType::Bool, "b1"},      {ElementType::I8, "i1"},          {ElementType::I16, "i2"},
    {ElementType::I32, "i4"},       {ElementType::I64, "i8"},         {ElementType::U8, "u1"},
    {ElementType::U16, "u2"},       {ElementType::U32, "u4"},         {ElementType::U64, "u8"},
    {ElementType::F16, "f2"},       {ElementType::F32, "f4"},         {ElementType::F64, "f8"},
    {ElementType::Complex64, "c8"}, {ElementType::Complex128, "c16"},
};

/// Empty if NumPy lacks the type.
StringRef codeOf(ElementType type) {
  for (auto [element, code] : typeCodes)
    if (element == type)
      return code;
  return {};
}

struct Header {
  bool bigEndian = false;
  bool fortranOrder = false;
  StringRef code; ///< such as "f4"
  std::vector<int64_t> dims;
};

/// Takes the header from the front of `bytes`.
Header parseHeader(StringRef &bytes) {
  if (!bytes.consume_front(magic) || bytes.size() < 6 || bytes[0] < 1 || bytes[0] > 3)
    throw Error("this is not a .npy file");
  bool wide = bytes[0] > 1;
  size_t length = wide ? llvm::support::endian::read32le(bytes.data() + 2)
                       : llvm::support::endian::read16le(bytes.data() + 2);
  bytes = bytes.substr(wide ? 6 : 4);
  StringRef text = bytes.take_front(length);
  bytes = bytes.substr(length);

  auto field = [&](const char *pattern) {
    llvm::SmallVector<StringRef> groups;
    if (!llvm::Regex(pattern).match(text, &groups))
      throw Error("the .npy header is damaged, or describes records and not a tensor");
    return groups[1];
  };
  Header header;
  StringRef type = field("'descr': *'([<>|=][^']+)'");
  header.bigEndian = type.front() == '>';
  header.code = type.drop_front();
  header.fortranOrder = field("'fortran_order': *(True|False)") == "True";
  llvm::SmallVector<StringRef> extents;
  llvm::SplitString(field("'shape': *\\(([0-9L, ]*)\\)"), extents, "L, ");
  for (StringRef extent : extents)
    if (extent.getAsInteger(10, header.dims.emplace_back()))
      throw Error("the dimension " + extent + " is too large");
  return header;
}

struct Item {
  ElementType element;
  uint64_t bytes;
  uint64_t wordBytes; ///< the unit that has a byte order
};

Item parseItem(StringRef code, ElementType expected) {
  uint32_t size = 0;
  if (code.front() == 'O')
    throw Error("this holds pickled objects; save strings with array.astype(str)");
  if (!code.drop_front().getAsInteger(10, size) && size > 0) {
    if (code.front() == 'U')
      return {ElementType::String, uint64_t{size} * 4, 4};
    if (code.front() == 'S')
      return {ElementType::String, size, 1};
    for (auto [element, known] : typeCodes)
      if (code == known)
        return {element, size, code.front() == 'c' ? size / 2 : size};
    if ((code.front() == 'V' || code == "f1") && codeOf(expected).empty() &&
        expected != ElementType::String && size == rt::elementInfo(int64_t(expected)).bytes)
      return {expected, size, size};
  }
  throw Error("NumPy's type '" + code + "' is not one that this input can have");
}

std::vector<char> transposed(StringRef data, llvm::ArrayRef<int64_t> dims, size_t itemBytes) {
  std::vector<size_t> strides(dims.size());
  std::exclusive_scan(dims.begin(), dims.end(), strides.begin(), itemBytes, std::multiplies());
  std::vector<char> result(data.size());
  std::vector<int64_t> index(dims.size());
  for (size_t to = 0, from = 0; to < data.size(); to += itemBytes) {
    std::copy_n(data.data() + from, itemBytes, &result[to]);
    for (size_t axis = dims.size(); axis-- > 0; index[axis] = 0) {
      from += strides[axis];
      if (++index[axis] < dims[axis])
        break;
      from -= dims[axis] * strides[axis];
    }
  }
  return result;
}

std::string decodeString(StringRef item, bool isUnicode) {
  std::string text = isUnicode ? "" : item.str();
  for (size_t i = 0; isUnicode && i < item.size(); i += 4) {
    char encoded[UNI_MAX_UTF8_BYTES_PER_CODE_POINT];
    char *end = encoded;
    if (!llvm::ConvertCodePointToUTF8(llvm::support::endian::read32le(item.data() + i), end))
      throw Error("a string is not valid Unicode");
    text.append(encoded, end);
  }
  return StringRef(text).rtrim('\0').str();
}

/// Strings as UTF-32, each padded to `width` characters.
std::u32string encodeStrings(llvm::ArrayRef<nicolo_string> strings, size_t &width) {
  std::vector<std::wstring> decoded(strings.size());
  width = 1;
  for (auto [string, characters] : llvm::zip(strings, decoded)) {
    if (!llvm::ConvertUTF8toWide({string.data, string.size}, characters))
      throw Error("a string is not valid UTF-8, so NumPy cannot hold it");
    width = std::max(width, characters.size());
  }
  std::u32string padded(strings.size() * width, 0);
  for (auto [i, characters] : llvm::enumerate(decoded))
    llvm::copy(characters, &padded[i * width]);
  return padded;
}

} // namespace

onnx::TensorFile readNpy(StringRef path, ElementType expected) {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file)
    throw Error("cannot read the file: " + file.getError().message());
  StringRef data = (*file)->getBuffer();
  Header header = parseHeader(data);
  Item item = parseItem(header.code, expected);
  uint64_t size =
      std::accumulate(header.dims.begin(), header.dims.end(), item.bytes,
                      [](uint64_t a, uint64_t b) { return llvm::SaturatingMultiply(a, b); });
  if (data.size() < size)
    throw Error(
        llvm::formatv("the file is cut short: it has {0} of {1} bytes of data", data.size(), size));
  data = data.take_front(size);

  onnx::TensorFile tensor{"", item.element, header.dims};
  bool isText = item.element == ElementType::String;
  if (!isText && !header.fortranOrder && !header.bigEndian &&
      llvm::isAddrAligned(llvm::Align(item.wordBytes), data.data())) {
    tensor.elements = Blob::own({data.data(), data.size()}, std::move(*file));
    return tensor;
  }
  std::vector<char> bytes = header.fortranOrder ? transposed(data, header.dims, item.bytes)
                                                : std::vector<char>(data.begin(), data.end());
  for (size_t i = 0; header.bigEndian && i < size; i += item.wordBytes)
    std::reverse(&bytes[i], &bytes[i] + item.wordBytes);
  for (size_t i = 0; isText && i < size; i += item.bytes)
    tensor.strings.push_back(decodeString({&bytes[i], item.bytes}, item.wordBytes == 4));
  if (!isText)
    tensor.elements = Blob::copy(bytes);
  return tensor;
}

void writeNpy(StringRef path, const nicolo_value &tensor) {
  llvm::ArrayRef dims(tensor.shape, tensor.rank);
  size_t count = std::accumulate(dims.begin(), dims.end(), size_t{1}, std::multiplies());
  size_t itemBytes = rt::elementInfo(tensor.element_type).bytes;
  StringRef data(static_cast<const char *>(tensor.data), count * itemBytes);
  std::string code = codeOf(static_cast<ElementType>(tensor.element_type)).str();
  std::u32string characters;
  if (tensor.element_type == NICOLO_STRING) {
    size_t width = 0;
    characters = encodeStrings({static_cast<const nicolo_string *>(tensor.data), count}, width);
    data = {reinterpret_cast<const char *>(characters.data()), characters.size() * 4};
    code = "U" + std::to_string(width);
  } else if (code.empty()) {
    code = "V" + std::to_string(itemBytes);
  }

  std::string header = "{'descr': '<" + code + "', 'fortran_order': False, 'shape': (";
  for (int64_t extent : dims)
    header += std::to_string(extent) + ",";
  header += ")}";
  constexpr size_t preamble = 10;
  header.resize(llvm::alignTo(preamble + header.size() + 1, 64) - preamble, ' ');
  header.back() = '\n';

  OutputFile file(path);
  file.stream() << magic << char(1) << char(0) << char(header.size()) << char(header.size() >> 8)
                << header << data;
  file.commit();
}

} // namespace nicolo
