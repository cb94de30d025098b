// Parses regular expressions. RE2 does not publish its trees, but it vets each pattern first, so
// this parser meets no errors.
#include "ops/Regex.h"

#include "core/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

#include <re2/re2.h>
#include <unicode/uchar.h>
#include <unicode/uscript.h>
#include <unicode/utf8.h>

using llvm::StringRef;

namespace nicolo {
namespace {

CodePoints unite(const CodePoints &a, const CodePoints &b) {
  CodePoints edges, united;
  std::ranges::merge(a, b, std::back_inserter(edges));
  for (int32_t edge : edges)
    if ((contains(a, edge) || contains(b, edge)) != (united.size() % 2 == 1))
      united.push_back(edge);
  return united;
}

CodePoints complement(const CodePoints &set) {
  CodePoints others;
  std::ranges::set_symmetric_difference(set, CodePoints{0, codePointCount},
                                        std::back_inserter(others));
  return others;
}

CodePoints thoseBelow(int32_t end, llvm::function_ref<bool(int32_t)> belongs) {
  CodePoints set;
  for (int32_t point = 0; point <= end; ++point)
    if ((point < end && belongs(point)) != (set.size() % 2 == 1))
      set.push_back(point);
  return set;
}

/// A class such as [:alpha:].
CodePoints asciiClass(StringRef name) {
  StringRef ranges = llvm::StringSwitch<StringRef>(name)
                         .Case("alnum", "09AZaz")
                         .Case("alpha", "AZaz")
                         .Case("ascii", {"\0\x7F", 2})
                         .Case("blank", "\t\t  ")
                         .Case("cntrl", {"\0\x1F\x7F\x7F", 4})
                         .Case("digit", "09")
                         .Case("graph", "!~")
                         .Case("lower", "az")
                         .Case("print", " ~")
                         .Case("punct", "!/:@[`{~")
                         .Case("space", "\t\r  ")
                         .Case("upper", "AZ")
                         .Case("xdigit", "09AFaf")
                         .Default("09AZ__az");
  CodePoints set;
  for (char bound : ranges)
    set.push_back(static_cast<uint8_t>(bound) + int32_t(set.size() % 2));
  return set;
}

/// A general category, a script, or Any.
CodePoints unicodeClass(const std::string &name) {
  int32_t categories = u_getPropertyValueEnum(UCHAR_GENERAL_CATEGORY_MASK, name.c_str());
  int32_t script = u_getPropertyValueEnum(UCHAR_SCRIPT, name.c_str());
  return thoseBelow(codePointCount, [&](int32_t point) {
    if (categories != UCHAR_INVALID_CODE)
      return (U_GET_GC_MASK(point) & categories & ~U_GC_CN_MASK) != 0;
    UErrorCode status = U_ZERO_ERROR;
    return name == "Any" || uscript_getScript(point, &status) == script;
  });
}

class Parser {
public:
  explicit Parser(StringRef text) : rest(text) {}

  Regex choice() {
    Regex all{Regex::Choice, {Regex()}};
    while (!rest.empty() && !rest.consume_front(")")) {
      std::vector<Regex> &parts = all.parts.back().parts;
      if (rest.consume_front("|"))
        all.parts.emplace_back();
      else if (rest.consume_front("\\Q"))
        while (!rest.empty() && !rest.consume_front("\\E"))
          parts.push_back(oneOf(range(codePoint())));
      else if (rest.consume_front("("))
        group(parts);
      else if (parts.empty() || !repeat(parts.back()))
        parts.push_back(atom());
    }
    return all;
  }

private:
  struct Flags {
    bool foldsCase = false, hasLines = false, dotIsAll = false;
  };

  static Regex oneOf(CodePoints set) { return {Regex::Character, {}, std::move(set)}; }

  StringRef takeUntil(StringRef end) {
    auto [taken, after] = rest.split(end);
    rest = after;
    return taken;
  }

  int32_t codePoint() {
    int32_t length = 0, point = 0;
    U8_NEXT_UNSAFE(rest.bytes_begin(), length, point);
    rest = rest.drop_front(length);
    return point;
  }

  void group(std::vector<Regex> &parts) {
    if (depth == mostDepth)
      throw Error("the pattern is nested too deeply");
    llvm::SaveAndRestore deeper(depth, depth + 1);
    Flags outer = flags;
    if (rest.starts_with("?P<") || rest.starts_with("?<")) {
      takeUntil(">");
    } else if (rest.consume_front("?")) {
      for (bool isOn = true; !rest.consume_front(":");) {
        switch (codePoint()) {
        case '-': isOn = false; break;
        case 'i': flags.foldsCase = isOn; break;
        case 'm': flags.hasLines = isOn; break;
        case 's': flags.dotIsAll = isOn; break;
        case ')': return; // the flags hold for the rest of the enclosing group
        default: break;
        }
      }
    }
    parts.push_back(choice());
    flags = outer;
  }

  bool repeat(Regex &last) {
    static constexpr StringRef digits = "0123456789";
    int least = rest.starts_with("+"), most = rest.starts_with("?") ? 1 : Regex::unbounded;
    StringRef after = rest.drop_front();
    auto count = [&](int &value) {
      bool hasZeroInFront = after.size() > 1 && after[0] == '0' && digits.contains(after[1]);
      return after.find_first_of(digits) == 0 && !hasZeroInFront &&
             !after.consumeInteger(10, value);
    };
    if (rest.starts_with("{")) {
      if (!count(least))
        return false;
      if (!after.consume_front(","))
        most = least;
      else
        count(most);
      if (!after.consume_front("}"))
        return false;
    } else if (!StringRef("*+?").contains(rest[0])) {
      return false;
    }
    rest = after;
    rest.consume_front("?");
    Regex repeated{Regex::Repeat, {}, {}, least, most};
    repeated.parts.push_back(std::move(last));
    last = std::move(repeated);
    return true;
  }

  Regex atom() {
    for (auto [spelling, kind] :
         {std::pair("^", flags.hasLines ? Regex::LineStart : Regex::TextStart),
          {"$", flags.hasLines ? Regex::LineEnd : Regex::TextEnd},
          {"\\A", Regex::TextStart},
          {"\\z", Regex::TextEnd},
          {"\\b", Regex::WordBoundary},
          {"\\B", Regex::NoWordBoundary}})
      if (rest.consume_front(spelling))
        return {kind};
    if (rest.starts_with("\\C"))
      throw Error("\\C, which matches a byte and not a character, is not supported");
    if (rest.consume_front("."))
      return oneOf(complement(flags.dotIsAll ? CodePoints() : CodePoints{'\n', '\n' + 1}));
    if (rest.consume_front("["))
      return oneOf(bracket());
    std::optional<CodePoints> named = escapedClass();
    return oneOf(named ? *named : range(literal()));
  }

  CodePoints bracket() {
    bool isNegated = rest.consume_front("^");
    CodePoints set;
    do {
      std::optional<CodePoints> item = escapedClass();
      if (!item && rest.starts_with("[:") && rest.drop_front(2).contains(":]")) {
        StringRef name = takeUntil(":]").drop_front(2);
        bool isInverse = name.consume_front("^");
        item = finish(asciiClass(name), isInverse);
      } else if (!item) {
        int32_t first = literal();
        item = range(first, !rest.starts_with("-]") && rest.consume_front("-") ? literal() : first);
      }
      set = unite(set, *item);
    } while (!rest.consume_front("]"));
    return isNegated ? complement(set) : set;
  }

  std::optional<CodePoints> escapedClass() {
    if (!rest.starts_with("\\") || !StringRef("dswp").contains_insensitive(rest[1]))
      return std::nullopt;
    bool isNegated = llvm::isUpper(rest[1]);
    char letter = llvm::toLower(rest[1]);
    rest = rest.drop_front(2);
    if (letter == 's')
      return finish({'\t', '\n' + 1, '\f', '\r' + 1, ' ', ' ' + 1}, isNegated);
    if (letter != 'p')
      return finish(asciiClass(letter == 'd' ? "digit" : "word"), isNegated);
    StringRef name = rest.consume_front("{") ? takeUntil("}")
                                             : std::exchange(rest, rest.drop_front()).take_front();
    isNegated ^= name.consume_front("^");
    return finish(unicodeClass(name.str()), isNegated);
  }

  int32_t number(size_t mostDigits, unsigned radix) {
    StringRef digits = rest.take_front(mostDigits), after = digits;
    int32_t value = 0;
    after.consumeInteger(radix, value);
    rest = rest.drop_front(digits.size() - after.size());
    return value;
  }

  int32_t literal() {
    if (!rest.consume_front("\\"))
      return codePoint();
    if (llvm::isDigit(rest[0]))
      return number(3, 8);
    if (rest.consume_front("x{")) {
      int32_t point = number(rest.size(), 16);
      takeUntil("}");
      return point;
    }
    if (rest.consume_front("x"))
      return number(2, 16);
    size_t control = StringRef("afnrtv").find(rest[0]);
    int32_t point = codePoint();
    return control == StringRef::npos ? point : "\a\f\n\r\t\v"[control];
  }

  CodePoints range(int32_t first, std::optional<int32_t> last = {}) {
    return finish({first, last.value_or(first) + 1}, false);
  }

  CodePoints finish(CodePoints set, bool isNegated) {
    if (flags.foldsCase && foldings.empty())
      for (int32_t point = 0; point < codePointCount; ++point)
        if (int32_t folded = u_foldCase(point, U_FOLD_CASE_DEFAULT); folded != point)
          foldings.emplace_back(point, folded);
    // The first round adds the folded letters, and the second all that fold to them.
    for (int round = 0; flags.foldsCase && round < 2; ++round)
      for (auto [point, folded] : foldings)
        if (contains(set, point) != contains(set, folded))
          set = unite(unite(set, {point, point + 1}), {folded, folded + 1});
    return isNegated ? complement(set) : set;
  }

  static constexpr int mostDepth = 500;

  StringRef rest;
  Flags flags;
  int depth = 0;
  std::vector<std::pair<int32_t, int32_t>> foldings;
};

} // namespace

bool contains(const CodePoints &set, int32_t point) {
  return (std::ranges::upper_bound(set, point) - set.begin()) % 2 == 1;
}

CodePoints wordCharacters() { return asciiClass("word"); }

Regex parseRegex(StringRef text) {
  if (RE2 vetted(text.str(), RE2::Quiet); !vetted.ok())
    throw Error("the pattern is not valid: " + vetted.error());
  return Parser(text).choice();
}

} // namespace nicolo
