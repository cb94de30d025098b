// How kernels read and make the strings of a run.
#pragma once

#include "Call.h"
#include "Dictionary.h"

#include <algorithm>

namespace nicolo::rt {

using String = const nicolo_string *;

inline std::string_view textOf(String string) {
  return string ? std::string_view(string->data, string->size) : std::string_view("");
}

/// The table in two inputs: its bytes, and its count.
inline StringTable stringTableAt(const Call &call, size_t input) {
  return {static_cast<const char *>(call.inputs[input]->data), call.integer(input + 1)};
}

/// The dictionary in three inputs: its slots, and the table of its keys.
inline Dictionary dictionaryAt(const Call &call, size_t input) {
  return {call.inputs[input]->elements<const int32_t>(), stringTableAt(call, input + 1)};
}

/// Allocates strings, which last while a tensor refers to them.
class StringPool {
public:
  explicit StringPool(const Call &call) : context(call.context) {}

  char *reserve(size_t bytes) {
    bytes = (bytes + 7) & ~size_t{7};
    if (bytes > left) {
      chunk = std::min<size_t>(2 * chunk, 1 << 20);
      left = std::max(bytes, chunk);
      next = context.allocateStringBlock(left);
    }
    left -= bytes;
    next += bytes;
    return next - bytes;
  }

  /// `text` must lie in the weights, in an input, or in the memory of a StringPool.
  String refer(std::string_view text) {
    if (text.empty())
      return nullptr;
    auto *string = reinterpret_cast<nicolo_string *>(reserve(sizeof(nicolo_string)));
    *string = {text.begin(), text.size()};
    return string;
  }

  String copy(std::string_view first, std::string_view second = "") {
    size_t size = first.size() + second.size();
    char *text = reserve(size);
    std::ranges::copy(second, std::ranges::copy(first, text).out);
    return refer({text, size});
  }

private:
  Context &context;
  char *next = nullptr;
  size_t left = 0, chunk = 64;
};

/// Makes the first output, with `function` of each element of the first input.
template <typename From, typename Function>
void mapElements(const Call &call, int32_t resultType, Function function) {
  call.outputs[0] = newTensor(call.context, resultType, call.inputs[0]->dims());
  auto *result = static_cast<std::invoke_result_t<Function, From> *>(call.outputs[0]->data);
  for (From element : call.inputs[0]->elements<From>())
    *result++ = function(element);
}

/// Reads the code point at `at`, which is before `end`, and steps over it.
inline int32_t nextCodePoint(const Call &call, const char *&at, const char *end) {
  auto lead = static_cast<uint8_t>(*at++);
  if (lead < 0x80)
    return lead;
  int more = lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 1;
  int32_t point = lead & (0x3F >> more);
  bool isValid = lead >= 0xC2 && lead <= 0xF4 && end - at >= more;
  for (; isValid && more > 0; --more) {
    isValid = (*at & 0xC0) == 0x80;
    point = point << 6 | (*at++ & 0x3F);
  }
  if (!isValid || point > 0x10FFFF)
    call.fail("a string is not valid UTF-8");
  return point;
}

} // namespace nicolo::rt
