// Builds text, with types and shapes in it, in a buffer of fixed size.
#pragma once

#include "include/nicolo.h"

#include <span>
#include <string_view>

namespace nicolo::rt {

/// The byte count of the first character of `text`, which is not empty. It is 0 for a C0 or C1
/// control character, for DEL, and for a byte that starts no UTF-8 sequence.
size_t getPrintableLength(std::string_view text);

/// Bytes that are not printable become \xNN. Text that does not fit is cut between characters. The
/// buffer always ends with NUL.
class Message {
public:
  explicit Message(std::span<char> buffer) : buffer(buffer) { buffer[0] = 0; }

  Message &operator<<(const char *text);
  Message &operator<<(int64_t number);
  /// As `int64[batch,?,3]` or `sequence<float32[*]>`.
  Message &operator<<(const nicolo_type &type);
  /// As `int32[7]` or `a sequence`.
  Message &operator<<(const nicolo_value &value);

  /// Appends text from the model, cut short enough to leave room for the rest.
  Message &name(const char *text);
  /// Appends `format` with each "{}" replaced by the next value.
  Message &format(const char *format, const int64_t *values);

private:
  Message &append(const char *text, size_t size, size_t limit = SIZE_MAX);

  std::span<char> buffer;
  size_t length = 0;
};

/// Sets the status of `error`, and starts its message.
inline Message describe(nicolo_error &error, nicolo_status status) {
  error.status = status;
  return Message(error.message);
}

} // namespace nicolo::rt
