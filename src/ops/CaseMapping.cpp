// The case mappings of glibc's locales, without the host's locale data.
#include "ops/CaseMapping.h"

#include "core/Graph.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

#include <unicode/uchar.h>

using namespace mlir;

namespace nicolo {
namespace {

constexpr int32_t dottedCapitalI = 0x130, dotlessSmallI = 0x131;

/// Whether the locale pairs I with the dotless small i, and i with the dotted capital I.
bool hasDotlessI(StringRef locale) {
  std::string language = locale.take_while(llvm::isAlpha).lower();
  return llvm::is_contained({"az", "aze", "crh", "ku", "tr", "tur"}, language) ||
         (language == "tt" && locale.ends_with("@iqtelif"));
}

} // namespace

CaseMapping getCaseMapping(StringRef locale, LetterCase target) {
  auto *mapUnicode = target == LetterCase::Lower ? u_tolower : u_toupper;
  if (locale == "C" || locale == "POSIX")
    return [=](int32_t point) { return point < 0x80 ? mapUnicode(point) : point; };
  llvm::Regex name(R"(^(C|[A-Za-z]{2,3}([_-][A-Za-z0-9]{2,8})*)(\.[-A-Za-z0-9_]+)?(@[a-z]+)?$)");
  if (!locale.empty() && !name.match(locale))
    Graph::fail("locale is '", locale, "'; expected C, POSIX or a name such as en_US.UTF-8");
  if (!hasDotlessI(locale))
    return mapUnicode;
  auto [from, to] = target == LetterCase::Lower ? std::pair<int32_t, int32_t>('I', dotlessSmallI)
                                                : std::pair<int32_t, int32_t>('i', dottedCapitalI);
  return [=](int32_t point) { return point == from ? to : mapUnicode(point); };
}

} // namespace nicolo
