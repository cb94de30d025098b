// Text for people and for scripts. What comes from a model may hold any bytes, and stays text.
#pragma once

#include "driver/JsonText.h"

namespace nicolo {

/// With control characters spelled out, so that it cannot steer a terminal.
std::string printable(llvm::StringRef text);
void printJson(const llvm::json::Value &value);

/// As "12.3 ms".
std::string formatSeconds(double seconds);
/// As "46.8 MB", for the unit "B".
std::string formatAmount(double amount, llvm::StringRef unit);

/// Rows of cells, printed in columns.
class Table {
public:
  /// `alignment` has a letter for each column: l or r.
  explicit Table(llvm::StringRef alignment) : alignment(alignment) {}

  void add(std::vector<std::string> cells) { rows.push_back(std::move(cells)); }
  void print(llvm::raw_ostream &os, unsigned indent = 0) const;

private:
  llvm::StringRef alignment;
  std::vector<std::vector<std::string>> rows;
};

} // namespace nicolo
