// Builds text, with types and shapes in it, in a buffer of fixed size.
#include "Message.h"

#include "ElementTypes.h"

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cstdio>
#include <cstring>

namespace nicolo::rt {

size_t getPrintableLength(std::string_view text) {
  auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80)
    return lead >= ' ' && lead != 0x7F;
  size_t size = std::countl_one(lead);
  if (lead < 0xC2 || lead > 0xF4 || size > text.size() ||
      !std::all_of(&text[1], text.begin() + size, [](char byte) { return (byte & 0xC0) == 0x80; }))
    return 0;
  // These are the C1 controls, overlong forms, surrogates, and code points after U+10FFFF.
  auto second = static_cast<uint8_t>(text[1]);
  bool isExcluded = ((lead == 0xC2 || lead == 0xE0) && second < 0xA0) ||
                    (lead == 0xED && second >= 0xA0) || (lead == 0xF0 && second < 0x90) ||
                    (lead == 0xF4 && second >= 0x90);
  return isExcluded ? 0 : size;
}

Message &Message::append(const char *text, size_t size, size_t limit) {
  size_t end = length + std::min(limit, buffer.size() - 1 - length);
  for (std::string_view rest(text, size); !rest.empty();) {
    size_t count = getPrintableLength(rest);
    char escape[sizeof "\\xNN"];
    std::string_view piece(rest.data(), count);
    if (count == 0)
      piece = {escape, size_t(std::snprintf(escape, sizeof escape, "\\x%02x", uint8_t(rest[0])))};
    if (piece.size() > end - length)
      break;
    std::ranges::copy(piece, &buffer[length]);
    length += piece.size();
    rest.remove_prefix(std::max<size_t>(count, 1));
  }
  buffer[length] = 0;
  return *this;
}

Message &Message::operator<<(const char *text) { return append(text, std::strlen(text)); }

Message &Message::name(const char *text) {
  return append(text, std::strlen(text), buffer.size() / 2);
}

Message &Message::operator<<(int64_t number) {
  char digits[24];
  return append(digits, std::snprintf(digits, sizeof digits, "%" PRId64, number));
}

Message &Message::format(const char *format, const int64_t *values) {
  while (const char *hole = std::strstr(format, "{}")) {
    append(format, hole - format) << *values++;
    format = hole + 2;
  }
  return *this << format;
}

Message &Message::operator<<(const nicolo_type &type) {
  const char *element = elementInfo(type.element_type).name;
  switch (type.kind) {
  case NICOLO_TENSOR:
    *this << element << (type.rank < 0 ? "[*" : "[");
    for (int64_t i = 0; i < type.rank; ++i) {
      const nicolo_dim &dim = type.dims[i];
      *this << (i ? "," : "");
      if (dim.size >= 0)
        *this << dim.size;
      else
        *this << (dim.name ? dim.name : "?");
    }
    return *this << "]";
  case NICOLO_SEQUENCE: return *this << "sequence<" << *type.inner << ">";
  case NICOLO_OPTIONAL: return *this << "optional<" << *type.inner << ">";
  case NICOLO_MAP: return *this << "map<" << element << "," << *type.inner << ">";
  default: return *this << "unknown";
  }
}

Message &Message::operator<<(const nicolo_value &value) {
  switch (value.kind) {
  case NICOLO_NONE: return *this << "no value";
  case NICOLO_TENSOR:
    *this << elementInfo(value.element_type).name << "[";
    for (int64_t i = 0; i < value.rank; ++i)
      *this << (i ? "," : "") << value.shape[i];
    return *this << "]";
  case NICOLO_SEQUENCE: return *this << "a sequence";
  case NICOLO_OPTIONAL: return *this << "an optional";
  case NICOLO_MAP: return *this << "a map";
  default: return *this << "a value of unknown kind " << int64_t{value.kind};
  }
}

} // namespace nicolo::rt
