// A parsed YAML file whose errors name the file and the line.
#include "schema/YamlFile.h"

#include "core/Error.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/MemoryBuffer.h"

#include <sstream>
#include <yaml-cpp/emitfromevents.h>

namespace nicolo::schema {
namespace {

/// Far above real files. They stop aliases that contain themselves, or that double at each level.
constexpr int maxDepth = 100;
constexpr int64_t maxNodes = 1'000'000;

/// YAML::Load silently drops whatever follows the first document.
void refuseSecondDocument(const std::string &text) {
  struct Handler : YAML::EmitFromEvents {
    using EmitFromEvents::EmitFromEvents;
    void OnDocumentStart(const YAML::Mark &mark) override {
      if (std::exchange(started, true))
        throw YAML::Exception(mark, "a second YAML document starts here; the file must hold one");
    }
    bool started = false;
  };
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  YAML::Emitter unused;
  Handler handler(unused);
  while (parser.HandleNextDocument(handler)) {
  }
}

/// The parser's messages name its own state, and not what the writer did wrong.
llvm::StringRef likelyCause(llvm::StringRef text) {
  if (text.ltrim().starts_with("```"))
    return "; remove the Markdown fence (```)";
  if (text.contains("\n\t"))
    return "; YAML is indented with spaces, and this file has tabs";
  if (text.contains("\u00A0"))
    return "; the file has no-break spaces (U+00A0), which YAML does not take as spaces";
  return "";
}

} // namespace

YamlFile::YamlFile(llvm::StringRef path) : location(path) {
  auto buffer = llvm::MemoryBuffer::getFile(path);
  if (!buffer)
    throw Error(path + ": " + buffer.getError().message());
  std::string text = (*buffer)->getBuffer().str();
  // YAML also ends a line at a lone CR, where the parser would read on, even in a comment.
  if (text.find('\n') == std::string::npos)
    std::ranges::replace(text, '\r', '\n');
  try {
    refuseSecondDocument(text);
    document = YAML::Load(text);
  } catch (const YAML::Exception &error) {
    throw Error(path + ":" + std::to_string(error.mark.line + 1) + ": " + error.msg +
                likelyCause(text));
  }
  int64_t count = 0;
  checkExpansion(document, 0, count);
}

void YamlFile::checkExpansion(const YAML::Node &node, int depth, int64_t &count) const {
  if (depth > maxDepth || ++count > maxNodes)
    fail(node, "this is nested too deeply or expands too far; does an alias contain itself?");
  for (const auto &child : node) {
    if (node.IsMap())
      checkExpansion(child.first, depth + 1, count);
    checkExpansion(node.IsMap() ? child.second : child, depth + 1, count);
  }
}

std::string YamlFile::where(const YAML::Node &node) const {
  return location + ":" + std::to_string(node.Mark().line + 1);
}

void YamlFile::fail(const YAML::Node &node, const llvm::Twine &message) const {
  throw Error(where(node) + ": " + message.str());
}

std::vector<std::pair<YAML::Node, YAML::Node>> YamlFile::fields(const YAML::Node &map) const {
  llvm::StringSet<> keys;
  for (const auto &own : map)
    if (own.first.IsScalar() && !keys.insert(own.first.Scalar()).second)
      fail(own.first, "the key '" + own.first.Scalar() + "' is given twice");

  std::vector<std::pair<YAML::Node, YAML::Node>> result;
  for (const auto &own : map) {
    if (own.first.Scalar() != "<<") {
      result.emplace_back(own.first, own.second);
      continue;
    }
    for (const YAML::Node &base : items(own.second)) {
      if (!base.IsMap())
        fail(own.first, "'<<' merges only maps");
      for (const auto &inherited : fields(base))
        if (keys.insert(inherited.first.Scalar()).second)
          result.push_back(inherited);
    }
  }
  return result;
}

std::optional<YAML::Node> YamlFile::field(const YAML::Node &node, llvm::StringRef key) const {
  if (node.IsMap())
    for (const auto &[name, value] : fields(node))
      if (name.Scalar() == key && !value.IsNull())
        return value;
  return std::nullopt;
}

std::vector<YAML::Node> YamlFile::items(const YAML::Node &node) {
  if (!node.IsSequence())
    return {node};
  std::vector<YAML::Node> result;
  for (const YAML::Node &item : node)
    result.push_back(item);
  return result;
}

std::string YamlFile::text(const YAML::Node &node, llvm::StringRef what) const {
  if (!node.IsScalar() || node.Scalar().empty())
    fail(node, what + " must be a name");
  return node.Scalar();
}

int YamlFile::number(const YAML::Node &node, llvm::StringRef what) const {
  int value = 0;
  if (!YAML::convert<int>::decode(node, value) || value < 1)
    fail(node, what + " must be a positive whole number");
  return value;
}

void YamlFile::write(const YAML::Node &node, YAML::Emitter &out) const {
  // The parser tags a quoted scalar "!", and whatever else has no tag "?".
  const std::string &tag = node.Tag();
  if (tag.size() > 1)
    out << YAML::VerbatimTag(tag);
  if (node.Style() == YAML::EmitterStyle::Flow)
    out << YAML::Flow;

  if (node.IsMap()) {
    out << YAML::BeginMap;
    for (const auto &[key, value] : fields(node)) {
      write(key, out);
      write(value, out);
    }
    out << YAML::EndMap;
  } else if (node.IsSequence()) {
    out << YAML::BeginSeq;
    for (const YAML::Node &item : node)
      write(item, out);
    out << YAML::EndSeq;
  } else if (node.IsNull()) {
    out << YAML::LowerNull << YAML::Null;
  } else {
    out << (tag == "!" ? YAML::DoubleQuoted : YAML::Auto) << node.Scalar();
  }
}

} // namespace nicolo::schema
