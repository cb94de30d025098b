// The memory that a caller supplies for a run's outputs.
#pragma once

#include "Abi.h"

namespace nicolo::rt {

/// Kernels write straight into a buffer unless an input lies in it too. Any other output is copied
/// there last of all, when no input is read any more, unless it only extends that input.
class Buffers {
public:
  /// `given` is null, or has an entry for each output. Unwinds if they are not valid.
  void begin(Context &context, const nicolo_buffer *given);
  void noteInput(const void *data, size_t bytes);

  bool has(size_t output) const { return given && given[output].data; }
  /// The buffer, if a kernel may write a tensor of this type and size there now. Else null.
  void *writable(size_t output, int64_t elementType, int64_t bytes) const;
  /// See nicolo_rt_extend.
  bool extend(size_t output, const Value &input, const int64_t *shape);
  /// Trades `result` for a view of its buffer, and remembers what to copy there. May unwind.
  Value *place(Context &context, size_t output, Value *result);
  /// Does the copies. It cannot fail.
  void fill() const;

private:
  bool fits(size_t output, int64_t elementType, int64_t bytes) const;

  struct State {
    size_t inputs; ///< that lie in the buffer
    const void *source;
    size_t bytes;
  };

  const nicolo_buffer *given = nullptr;
  State *states = nullptr;
  size_t count = 0;
};

} // namespace nicolo::rt
