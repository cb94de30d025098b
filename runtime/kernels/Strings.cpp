// Kernels that make, compare, join and filter strings.
#include "Text.h"

namespace nicolo::rt {
namespace {

char *writeCodePoint(int32_t point, char *next) {
  int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  *next++ = static_cast<char>((more ? 0xFF80 >> more : 0) | point >> 6 * more);
  while (more-- > 0)
    *next++ = static_cast<char>(0x80 | (point >> 6 * more & 0x3F));
  return next;
}

} // namespace

/// (bytes, count) -> a vector of all the strings in that table
NICOLO_KERNEL(string_constant) {
  StringTable table = stringTableAt(call, 0);
  StringPool pool(call);
  call.outputs[0] = newTensor(call.context, NICOLO_STRING, {&table.count, 1});
  for (int64_t index = 0; String &string : call.outputs[0]->elements<String>())
    string = pool.refer(table[index++]);
}

/// (positions, bytes, count) -> those strings of the table, or the empty one for -1
NICOLO_KERNEL(string_pick) {
  StringTable table = stringTableAt(call, 1);
  StringPool pool(call);
  mapElements<int64_t>(call, NICOLO_STRING, [&](int64_t position) {
    return position < 0 ? nullptr : pool.refer(table[position]);
  });
}

/// (a, b of the same shape) -> bool
NICOLO_KERNEL(string_equal) {
  const String *other = call.inputs[1]->elements<String>().data();
  mapElements<String>(call, NICOLO_BOOL,
                      [&](String string) { return textOf(string) == textOf(*other++); });
}

/// (a, b of the same shape) -> strings
NICOLO_KERNEL(string_concat) {
  const String *other = call.inputs[1]->elements<String>().data();
  StringPool pool(call);
  mapElements<String>(call, NICOLO_STRING,
                      [&](String string) { return pool.copy(textOf(string), textOf(*other++)); });
}

/// (strings, table of case mappings) -> strings
NICOLO_KERNEL(string_change_case) {
  std::span table = call.inputs[1]->elements<int32_t>();
  StringPool pool(call);
  mapElements<String>(call, NICOLO_STRING, [&](String string) {
    std::string_view text = textOf(string);
    // At worst a letter of one byte becomes one of two, as i does in Turkish.
    char *changed = pool.reserve(2 * text.size()), *next = changed;
    for (const char *at = text.begin(); at != text.end();) {
      int32_t point = nextCodePoint(call, at, text.end());
      if (point < casedCodePoints)
        point += table[table[point / caseBlock] + point % caseBlock];
      next = writeCodePoint(point, next);
    }
    return pool.refer({changed, next});
  });
}

/// (strings, a bool for each) -> a vector of those with true, or else of the empty string
NICOLO_KERNEL(string_filter) {
  std::span isKept = call.inputs[1]->elements<bool>();
  int64_t count = std::max<int64_t>(std::ranges::count(isKept, true), 1);
  call.outputs[0] = newTensor(call.context, NICOLO_STRING, {&count, 1});
  String *next = call.outputs[0]->elements<String>().data();
  *next = nullptr;
  for (size_t index = 0; String string : call.inputs[0]->elements<String>())
    if (isKept[index++])
      *next++ = string;
}

} // namespace nicolo::rt
