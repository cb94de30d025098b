// Kernels that convert between numbers and strings, whatever the process's locale is.
#include "Text.h"

#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdio>
#include <cstdlib>

namespace nicolo::rt {
namespace {

/// glibc answers with a static object, so this neither fails nor needs freeing.
locale_t plainLocale() { return newlocale(LC_ALL_MASK, "C", nullptr); }

/// Prints `digits` significant digits, or more if they do not read back as `value`.
template <typename T> String printReal(StringPool &pool, T value, int digits) {
  if (!std::isfinite(value))
    return pool.refer(std::isnan(value) ? "NaN" : value < 0 ? "-INF" : "INF");
  char text[32];
  locale_t previous = uselocale(plainLocale());
  do
    std::snprintf(text, sizeof(text), "%.*g", digits++, static_cast<double>(value));
  while (static_cast<T>(std::strtod(text, nullptr)) != value && digits <= 17);
  uselocale(previous);
  return pool.copy(text);
}

template <typename T> void printAll(const Call &call) {
  StringPool pool(call);
  mapElements<T>(call, NICOLO_STRING, [&](T value) {
    if constexpr (std::is_integral_v<T>) {
      char text[24];
      return pool.copy({text, std::to_chars(text, std::end(text), value).ptr});
    } else {
      return printReal(pool, value, sizeof(T) == 4 ? 8 : 15);
    }
  });
}

double parseReal(const Call &call, std::string_view text) {
  std::span copy = call.push<char>(std::ssize(text) + 1);
  *std::ranges::copy(text, copy.begin()).out = 0;
  char *end = nullptr;
  double value = strtod_l(copy.data(), &end, plainLocale());
  if (end == copy.data() || end + std::strspn(end, " \t\r\n") != &copy.back())
    call.fail("'", static_cast<const char *>(copy.data()), "' is not a number");
  nicolo_rt_pop(&call.context, copy.data());
  return value;
}

template <typename T> bool parseWhole(std::string_view text, T &value) {
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end();
}

} // namespace

/// (float32, float64, int64 or uint64) -> strings
NICOLO_KERNEL(print_numbers) {
  switch (call.inputs[0]->element_type) {
  case NICOLO_FLOAT32: return printAll<float>(call);
  case NICOLO_FLOAT64: return printAll<double>(call);
  case NICOLO_INT64: return printAll<int64_t>(call);
  default: return printAll<uint64_t>(call);
  }
}

/// (strings) -> float64
NICOLO_KERNEL(parse_reals) {
  mapElements<String>(call, NICOLO_FLOAT64,
                      [&](String string) { return parseReal(call, textOf(string)); });
}

/// (strings) -> the low 64 bits of their whole parts
NICOLO_KERNEL(parse_integers) {
  mapElements<String>(call, NICOLO_INT64, [&](String string) {
    if (int64_t value = 0; parseWhole(textOf(string), value))
      return value;
    if (uint64_t value = 0; parseWhole(textOf(string), value))
      return static_cast<int64_t>(value);
    double real = parseReal(call, textOf(string));
    if (!(std::abs(real) < 0x1p63))
      call.fail("a string holds a number that no integer can");
    return static_cast<int64_t>(real);
  });
}

} // namespace nicolo::rt
