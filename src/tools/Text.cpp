// Escapes, units and tables.
#include "tools/Text.h"

#include "runtime/Message.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace json = llvm::json;

namespace nicolo {

std::string printable(llvm::StringRef text) {
  std::string result;
  while (!text.empty()) {
    size_t length = rt::getPrintableLength(text);
    if (length == 0)
      result += "\\x" + llvm::toHex(text.take_front(), /*LowerCase=*/true);
    result += text.take_front(length);
    text = text.drop_front(std::max<size_t>(length, 1));
  }
  return result;
}

void printJson(const json::Value &value) { llvm::outs() << llvm::formatv("{0:2}\n", value); }

/// Three digits, with the first of `prefixes`, each 1000 times the last, that keeps it below 1000.
static std::string scaled(double amount, llvm::ArrayRef<const char *> prefixes,
                          llvm::StringRef unit) {
  for (; std::abs(amount) >= 999.5 && prefixes.size() > 1; amount /= 1000)
    prefixes = prefixes.drop_front();
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format("%.3g ", amount) << prefixes.front() << unit;
  return text;
}

std::string formatSeconds(double seconds) {
  return scaled(seconds * 1e9, {"n", "u", "m", ""}, "s");
}

std::string formatAmount(double amount, llvm::StringRef unit) {
  return scaled(amount, {"", "k", "M", "G", "T", "P"}, unit);
}

void Table::print(llvm::raw_ostream &os, unsigned indent) const {
  std::vector<size_t> widths(alignment.size());
  for (const std::vector<std::string> &row : rows)
    for (auto [width, cell] : llvm::zip(widths, row))
      width = std::max(width, printable(cell).size());
  for (const std::vector<std::string> &row : rows) {
    std::string line(indent, ' ');
    for (auto [side, width, cell] : llvm::zip(alignment, widths, row)) {
      std::string text = printable(cell), padding(width - text.size(), ' ');
      line.append(side == 'l' ? text + padding : padding + text).append("  ");
    }
    os << llvm::StringRef(line).rtrim() << "\n";
  }
}

} // namespace nicolo
