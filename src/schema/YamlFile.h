// A parsed YAML file whose errors name the file and the line.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/Twine.h"

#include <optional>
#include <yaml-cpp/yaml.h>

namespace nicolo::schema {

class YamlFile {
public:
  explicit YamlFile(llvm::StringRef path);

  const std::string &path() const { return location; }
  const YAML::Node &root() const { return document; }

  /// "ops/portable.yaml:12"
  std::string where(const YAML::Node &node) const;
  [[noreturn]] void fail(const YAML::Node &node, const llvm::Twine &message) const;

  /// The keys and values of a map in their order, with those that `<<` merges in.
  std::vector<std::pair<YAML::Node, YAML::Node>> fields(const YAML::Node &map) const;
  /// The value of `key`, if `node` is a map in which it has one that is not null.
  std::optional<YAML::Node> field(const YAML::Node &node, llvm::StringRef key) const;
  /// The items of a list. Anything else is a list of one.
  static std::vector<YAML::Node> items(const YAML::Node &node);

  /// The node's text or positive number. `what` names it in the error.
  std::string text(const YAML::Node &node, llvm::StringRef what) const;
  int number(const YAML::Node &node, llvm::StringRef what) const;

  /// Writes the node with its aliases expanded, so that it reads the same in any other file.
  void write(const YAML::Node &node, YAML::Emitter &out) const;

private:
  void checkExpansion(const YAML::Node &node, int depth, int64_t &count) const;

  std::string location;
  YAML::Node document;
};

} // namespace nicolo::schema
