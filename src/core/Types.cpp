// Accessors and text forms of the shared types and attributes.
#include "core/Types.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/MemoryBuffer.h"

#include "core/Dialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "core/Types.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "core/Attributes.cpp.inc"

using namespace mlir;

namespace nicolo {

std::string nodeName(Location location) {
  auto named = location->findInstanceOf<NameLoc>();
  return named ? named.getName().str() : "";
}

std::string describeNode(Location location) {
  std::string name = nodeName(location);
  return name.empty() ? name : "node '" + name + "': ";
}

namespace core {
namespace {

ParseResult parseDim(AsmParser &parser, Dim &dim);

ParseResult parseDims(AsmParser &parser, AsmParser::Delimiter delimiter, Dims &dims) {
  return parser.parseCommaSeparatedList(delimiter,
                                        [&] { return parseDim(parser, dims.emplace_back()); });
}

ParseResult parseFactor(AsmParser &parser, Dim &factor) {
  if (succeeded(parser.parseOptionalQuestion())) {
    factor = Dim::unknown();
    return success();
  }
  int64_t number = 0;
  if (OptionalParseResult parsed = parser.parseOptionalInteger(number); parsed.has_value()) {
    factor = number;
    return *parsed;
  }
  StringRef word;
  if (parser.parseKeyword(&word))
    return failure();
  // Both lists follow the order of AtomKind.
  size_t symbol = StringRef("svij").find(word.front());
  if (symbol != StringRef::npos && llvm::to_integer(word.drop_front(), number)) {
    factor = Dim::symbol(static_cast<AtomKind>(symbol), number);
    return success();
  }
  static constexpr StringRef functions[] = {"div",  "mod",   "min",      "max",
                                            "less", "equal", "broadcast"};
  const StringRef *function = llvm::find(functions, word);
  Dims operands;
  if (function == std::end(functions) || parseDims(parser, AsmParser::Delimiter::Paren, operands) ||
      operands.size() < 2)
    return parser.emitError(parser.getCurrentLocation(), "expected a dimension");
  factor = applyFunction(
      static_cast<AtomKind>(static_cast<int>(AtomKind::Div) + (function - functions)), operands);
  return success();
}

ParseResult parseDim(AsmParser &parser, Dim &dim) {
  dim = 0;
  for (Dim term = 1;;) {
    do {
      Dim factor;
      if (parseFactor(parser, factor))
        return failure();
      term *= factor;
    } while (succeeded(parser.parseOptionalStar()));
    dim += term;
    if (succeeded(parser.parseOptionalPlus()))
      term = 1;
    else if (succeeded(parser.parseOptionalMinus()))
      term = -1;
    else
      return success();
  }
}

ParseResult parseElement(AsmParser &parser, ElementType &element) {
  StringRef word;
  if (parser.parseKeyword(&word))
    return failure();
  std::optional<ElementType> parsed = parseElementType(word);
  if (!parsed)
    return parser.emitError(parser.getCurrentLocation(), "unknown element type ") << word;
  element = *parsed;
  return success();
}

TensorType parseTensor(AsmParser &parser) {
  ElementType element{};
  if (parseElement(parser, element) || parser.parseLSquare())
    return {};
  if (succeeded(parser.parseOptionalStar()))
    return parser.parseRSquare() ? TensorType()
                                 : TensorType::getUnranked(parser.getContext(), element);
  Dims shape;
  if (failed(parser.parseOptionalRSquare()) &&
      (parseDims(parser, AsmParser::Delimiter::None, shape) || parser.parseRSquare()))
    return {};
  return TensorType::get(parser.getContext(), element, shape);
}

/// Parses `[1, 2]` or `[1.5, 2.0]` into the elements' bytes.
ParseResult parseElements(AsmParser &parser, ElementType element, std::string &bytes) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&]() -> ParseResult {
    int64_t bits = 0;
    if (isFloat(element)) {
      APFloat value(floatSemantics(element));
      if (parser.parseFloat(floatSemantics(element), value))
        return failure();
      bits = static_cast<int64_t>(value.bitcastToAPInt().getZExtValue());
    } else if (parser.parseInteger(bits)) {
      return failure();
    }
    bytes.append(reinterpret_cast<const char *>(&bits), byteWidth(element));
    return success();
  });
}

BlobRef parseFileRange(AsmParser &parser) {
  std::string file;
  uint64_t offset = 0, length = 0;
  if (parser.parseString(&file) || parser.parseKeyword("offset") || parser.parseInteger(offset) ||
      parser.parseKeyword("length") || parser.parseInteger(length))
    return {};
  auto buffer = llvm::MemoryBuffer::getFileSlice(file, length, offset);
  if (!buffer) {
    parser.emitError(parser.getCurrentLocation()) << file << ": " << buffer.getError().message();
    return {};
  }
  std::shared_ptr<llvm::MemoryBuffer> owner = std::move(*buffer);
  return Blob::mapped({owner->getBufferStart(), length}, owner, file, offset);
}

} // namespace

void CoreDialect::registerTypesAndAttributes() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "core/Types.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "core/Attributes.cpp.inc"
      >();
}

ElementType TensorType::getElement() const { return getImpl()->element; }
bool TensorType::hasRank() const { return getImpl()->ranked; }
ArrayRef<Dim> TensorType::getShape() const { return getImpl()->dims; }

std::optional<int64_t> TensorType::getStaticSize() const {
  if (!hasRank() || !llvm::all_of(getShape(), [](const Dim &dim) { return dim.isConstant(); }))
    return std::nullopt;
  uint64_t size = 1;
  for (const Dim &dim : getShape())
    size = llvm::SaturatingMultiply<uint64_t>(size, dim.constantTerm());
  return std::min<uint64_t>(size, INT64_MAX);
}

std::string TensorType::str() const {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << nameOf(getElement()) << (hasRank() ? "[" : "[*");
  llvm::interleave(getShape(), os, ",");
  os << ']';
  return text;
}

void TensorType::print(AsmPrinter &printer) const { printer << '<' << str() << '>'; }

Type TensorType::parse(AsmParser &parser) {
  if (parser.parseLess())
    return {};
  TensorType type = parseTensor(parser);
  return !type || parser.parseGreater() ? Type() : type;
}

void MapType::print(AsmPrinter &printer) const {
  printer << '<' << nameOf(getKey()) << ", " << getContent() << '>';
}

Type MapType::parse(AsmParser &parser) {
  ElementType key{};
  Type content;
  if (parser.parseLess() || parseElement(parser, key) || parser.parseComma() ||
      parser.parseType(content) || parser.parseGreater())
    return {};
  return get(parser.getContext(), key, content);
}

ArrayRef<Dim> DimsAttr::getValue() const { return getImpl()->dims; }

void DimsAttr::print(AsmPrinter &printer) const {
  printer << '<';
  llvm::interleaveComma(getValue(), printer.getStream());
  printer << '>';
}

Attribute DimsAttr::parse(AsmParser &parser, Type) {
  Dims dims;
  return parseDims(parser, AsmParser::Delimiter::LessGreater, dims)
             ? Attribute()
             : get(parser.getContext(), dims);
}

WeightAttr WeightAttr::ofStrings(TensorType type, ArrayRef<StringRef> strings) {
  std::vector<int64_t> offsets{0};
  for (StringRef string : strings)
    offsets.push_back(offsets.back() + static_cast<int64_t>(string.size()));
  std::string bytes(reinterpret_cast<const char *>(offsets.data()), offsets.size() * 8);
  bytes += llvm::join(strings, "");
  return get(type, Blob::copy({bytes.data(), bytes.size()}));
}

int64_t WeightAttr::getInteger(int64_t index) const {
  ElementType element = getTensorType().getElement();
  int64_t bits = 0, width = byteWidth(element);
  std::memcpy(&bits, getBytes().data() + index * width, width);
  return isSigned(element) ? llvm::SignExtend64(bits, bitWidth(element)) : bits;
}

static APFloat floatAt(WeightAttr weight, int64_t index) {
  ElementType element = weight.getTensorType().getElement();
  return {floatSemantics(element), APInt(64, weight.getInteger(index)).trunc(bitWidth(element))};
}

double WeightAttr::getFloat(int64_t index) const { return floatAt(*this, index).convertToDouble(); }

StringRef WeightAttr::getString(int64_t index) const {
  const char *text = getBytes().data() + (size() + 1) * 8;
  return {text + getInteger(index), static_cast<size_t>(getInteger(index + 1) - getInteger(index))};
}

void WeightAttr::print(AsmPrinter &printer) const {
  ElementType element = getTensorType().getElement();
  printer << '<' << getTensorType().str() << ' ';
  if (getBlob()->isSmall() && byteWidth(element) <= 8 && element != ElementType::String) {
    printer << '[';
    llvm::interleaveComma(llvm::seq(size()), printer, [&](int64_t index) {
      if (isFloat(element))
        printer.printFloat(floatAt(*this, index));
      else
        printer << getInteger(index);
    });
    printer << ']';
  } else if (getBlob()->file().empty()) {
    printer << "hex \"" << llvm::toHex(StringRef(getBytes().data(), getBytes().size())) << '"';
  } else {
    printer << "file ";
    printer.printString(getBlob()->file());
    printer << " offset " << getBlob()->offset() << " length " << getBytes().size();
  }
  printer << '>';
}

Attribute WeightAttr::parse(AsmParser &parser, Type) {
  TensorType type = parser.parseLess() ? TensorType() : parseTensor(parser);
  if (!type)
    return {};
  BlobRef blob;
  std::string hex, bytes;
  if (succeeded(parser.parseOptionalKeyword("file")))
    blob = parseFileRange(parser);
  else if (succeeded(parser.parseOptionalKeyword("hex"))
               ? succeeded(parser.parseString(&hex)) && llvm::tryGetFromHex(hex, bytes)
               : succeeded(parseElements(parser, type.getElement(), bytes)))
    blob = Blob::copy({bytes.data(), bytes.size()});
  if (!blob || parser.parseGreater())
    return {};
  if (type.getElement() != ElementType::String &&
      type.getStaticSize() != blob->bytes().size() / byteWidth(type.getElement())) {
    parser.emitError(parser.getCurrentLocation(), "the data does not fill ") << type.str();
    return {};
  }
  return get(type, blob);
}

} // namespace core
} // namespace nicolo
