// What an irregular kernel is written against.
#pragma once

#include "../Context.h"
#include "../Value.h"

namespace nicolo::rt {

/// One `core.call`. Inputs are borrowed, and each output is one owned reference. A failure unwinds
/// by longjmp, so a kernel holds nothing that needs a destructor.
struct Call {
  Context &context;
  const char *node;
  std::span<Value *const> inputs;
  Value **outputs;

  /// Fails the run with the node's name and then each part: text, integers or values.
  template <typename... Parts> [[noreturn]] void fail(const Parts &...parts) const {
    (describe(context.error, NICOLO_CHECK_FAILED).name(node) << ... << parts);
    context.unwind();
  }

  /// The one element of an int32 or int64 input.
  int64_t integer(size_t input) const {
    const Value &tensor = *inputs[input];
    if (tensor.elementCount() != 1)
      fail("expected one integer, got ", tensor);
    return tensor.element_type == NICOLO_INT32 ? tensor.elements<int32_t>()[0]
                                               : tensor.elements<int64_t>()[0];
  }

  /// Uninitialised working memory, until `nicolo_rt_pop` of it or of an earlier push.
  template <typename T> std::span<T> push(int64_t count) const {
    void *memory = nicolo_rt_push(&context, tensorBytes({&count, 1}, sizeof(T)));
    return {static_cast<T *>(memory), static_cast<size_t>(count)};
  }

  /// Runs `body(task, scratch)` for each task, as `nicolo_rt_launch` does. The body cannot fail.
  template <typename Body>
  void parallel(int64_t tasks, int64_t nanoseconds, int64_t scratchBytes, const Body &body) const {
    Kernel run = [](const int64_t *args, int64_t begin, int64_t end, void *scratch) {
      for (int64_t task = begin; task < end; ++task)
        (*static_cast<const Body *>(static_cast<const void *>(args)))(task, scratch);
    };
    nicolo_rt_launch(&context, run, static_cast<const int64_t *>(static_cast<const void *>(&body)),
                     tasks, nanoseconds, scratchBytes);
  }
};

} // namespace nicolo::rt

/// Defines the kernel that `core.call "NAME"` reaches. The body that follows sees `call`.
#define NICOLO_KERNEL(NAME)                                                                        \
  static void NAME##_body(const Call &call);                                                       \
  extern "C" void nicolo_kernel_##NAME(Context *context, const char *node, Value *const *inputs,   \
                                       int64_t inputCount, Value **outputs) {                      \
    NAME##_body({*context, node, {inputs, static_cast<size_t>(inputCount)}, outputs});             \
  }                                                                                                \
  static void NAME##_body(const Call &call)
