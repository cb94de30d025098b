// Parses a model file, binary or text, without copying its weights.
#include "onnx/ModelParser.h"

#include "core/MultilineError.h"
#include "onnx/ModelFiles.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/LEB128.h"

#include "onnx/defs/parser.h"

using llvm::StringRef;

namespace nicolo::onnx {
namespace {

/// Protobuf's own limit on nested messages.
constexpr int maxNesting = 100;

/// The messages on the way from a model to its tensors.
enum class Message { Model, Function, Graph, Node, Attribute, Tensor };

constexpr struct {
  Message parent;
  int field;
  Message child;
} routes[] = {
    {Message::Model, proto::ModelProto::kGraphFieldNumber, Message::Graph},
    {Message::Model, proto::ModelProto::kFunctionsFieldNumber, Message::Function},
    {Message::Function, proto::FunctionProto::kNodeFieldNumber, Message::Node},
    {Message::Graph, proto::GraphProto::kNodeFieldNumber, Message::Node},
    {Message::Graph, proto::GraphProto::kInitializerFieldNumber, Message::Tensor},
    {Message::Node, proto::NodeProto::kAttributeFieldNumber, Message::Attribute},
    {Message::Attribute, proto::AttributeProto::kTFieldNumber, Message::Tensor},
    {Message::Attribute, proto::AttributeProto::kGFieldNumber, Message::Graph},
};

[[noreturn]] void failToParse() {
  throw Error("this is not an ONNX model, or it is truncated or damaged");
}

StringRef takeBytes(StringRef &bytes, uint64_t count) {
  if (count > bytes.size())
    failToParse();
  return std::exchange(bytes, bytes.drop_front(count)).take_front(count);
}

uint64_t takeVarint(StringRef &bytes) {
  unsigned length = 0;
  const char *error = nullptr;
  // Past the ten bytes of a 64-bit number, LLVM's decoder shifts too far.
  uint64_t value =
      llvm::decodeULEB128(bytes.bytes_begin(), &length, bytes.take_front(10).bytes_end(), &error);
  if (error)
    failToParse();
  takeBytes(bytes, length);
  return value;
}

/// Takes the value of a field, and returns its bytes if it is of variable length.
StringRef takeValue(StringRef &bytes, uint64_t tag) {
  enum WireType { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };
  switch (tag & 7) {
  case Varint: takeVarint(bytes); return {};
  case Fixed64: takeBytes(bytes, 8); return {};
  case Fixed32: takeBytes(bytes, 4); return {};
  case Delimited: return takeBytes(bytes, takeVarint(bytes));
  default: failToParse();
  }
}

/// The encoded TensorProto fields that say where in `file` the tensor's `data` is.
std::string encodeReference(StringRef file, StringRef data) {
  proto::TensorProto reference;
  reference.set_data_location(proto::TensorProto::EXTERNAL);
  auto add = [&](const char *key, const std::string &value) {
    proto::StringStringEntryProto *entry = reference.add_external_data();
    entry->set_key(key);
    entry->set_value(value);
  };
  add("location", ModelFiles::self.str());
  add("offset", std::to_string(data.data() - file.data()));
  add("length", std::to_string(data.size()));
  return reference.SerializeAsString();
}

/// Copies an encoded message, with each large raw_data in it replaced by a reference to `file`.
std::string skim(StringRef file, StringRef bytes, Message message, int depth) {
  if (depth > maxNesting)
    throw Error("the model's subgraphs are nested too deeply");
  std::string copy, reference;
  llvm::raw_string_ostream out(copy);
  while (!bytes.empty()) {
    StringRef start = bytes;
    uint64_t tag = takeVarint(bytes);
    StringRef value = takeValue(bytes, tag);
    bool large = value.size() > Blob::smallSize;
    auto *route = llvm::find_if(routes, [&](const auto &route) {
      return route.parent == message && uint64_t(route.field) == tag >> 3;
    });

    if (large && message == Message::Tensor &&
        tag >> 3 == proto::TensorProto::kRawDataFieldNumber) {
      reference = encodeReference(file, value);
    } else if (large && route != std::end(routes)) {
      std::string inner = skim(file, value, route->child, depth + 1);
      llvm::encodeULEB128(tag, out);
      llvm::encodeULEB128(inner.size(), out);
      out << inner;
    } else {
      out << start.drop_back(bytes.size());
    }
  }
  // Last, so that it overrides a data_location that follows the data.
  out << reference;
  return copy;
}

void refuseOtherFormats(StringRef contents) {
  StringRef text = contents.ltrim();
  if (contents.empty())
    throw Error("the file is empty");
  if (text.starts_with("<!") || text.starts_with("<?xml") || text.starts_with_insensitive("<html"))
    throw Error("this is a web page, not a model; download the raw file");
  if (contents.starts_with("PK\3\4"))
    throw Error("this is a zip archive, such as a PyTorch checkpoint, not an ONNX model");
  if (contents.starts_with("\x80") && contents.substr(1, 1).find_first_of("\2\3\4\5") == 0)
    throw Error("this is a Python pickle, such as a PyTorch checkpoint, not an ONNX model");
  if (contents.substr(4).starts_with("ORTM"))
    throw Error("this is ONNX Runtime's .ort format; use the .onnx file that it was made from");
}

/// A binary model has a control character among its first tags and lengths.
bool isText(StringRef contents) {
  return llvm::none_of(contents.take_front(256),
                       [](uint8_t c) { return c < ' ' && !llvm::isSpace(c); });
}

proto::ModelProto parseText(StringRef contents) {
  // ONNX's parser recurses at each bracket that is not in a comment or a string.
  int depth = 0;
  for (size_t at = 0; at < contents.size(); ++at) {
    char c = contents[at];
    if (c == '#')
      at = std::min(contents.find('\n', at), contents.size());
    while (c == '"' && ++at < contents.size() && contents[at] != '"')
      at += contents[at] == '\\';
    depth = std::max(0, depth + (c == '(' || c == '{') - (c == ')' || c == '}'));
    if (depth > maxNesting)
      throw Error("the model's text is nested too deeply");
  }

  proto::ModelProto model;
  contents.consume_front("\xEF\xBB\xBF");
  std::string text = contents.str(), problem;
  try {
    proto::OnnxParser parser(text);
    if (auto status = parser.Parse(model); !status.IsOK())
      problem = status.ErrorMessage();
  } catch (const std::exception &error) {
    problem = error.what();
  }
  if (!problem.empty())
    throw MultilineError::splitLines("this is not a model in ONNX's text format: " +
                                     problem.substr(0, 500));
  return model;
}

} // namespace

proto::ModelProto parseModel(StringRef contents) {
  refuseOtherFormats(contents);
  if (isText(contents))
    return parseText(contents);
  proto::ModelProto model;
  if (!model.ParseFromString(skim(contents, contents, Message::Model, 0)) || !model.has_graph())
    failToParse();
  return model;
}

} // namespace nicolo::onnx
