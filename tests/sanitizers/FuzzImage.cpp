// The libFuzzer target for the image decoder: each file is decoded or refused, and nothing leaks.
#include "Context.h"
#include "Value.h"

#include <cstdlib>

namespace nicolo::rt {

extern "C" void nicolo_kernel_decode_image(Context *, const char *node, Value *const *inputs,
                                           int64_t inputCount, Value **outputs);

static void decodeImage(Context *context, Value *const *inputs, Value **outputs) {
  nicolo_kernel_decode_image(context, "", inputs, 1, outputs);
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  constexpr nicolo_type anyTensor{NICOLO_TENSOR, 0, -1, nullptr, nullptr};
  nicolo_port port{"file", &anyTensor, 0};
  Variant variant{decodeImage};
  Model model{{.input_count = 1, .inputs = &port, .output_count = 1, .outputs = &port}, &variant};
  nicolo_context_options options{.size = sizeof options, .threads = 1, .memory_limit = 1 << 20};
  nicolo_context *context = nullptr;
  if (nicolo_rt_create(&model, &options, &context, nullptr) != NICOLO_OK)
    std::abort();
  auto length = static_cast<int64_t>(size);
  nicolo_value input{NICOLO_TENSOR, NICOLO_UINT8, 1, &length, const_cast<char *>(data)};
  nicolo_value *output = nullptr;
  nicolo_rt_run(context, &input, 1, &output, 1, nullptr, nullptr);
  nicolo_rt_release_output(output);
  nicolo_rt_destroy(context);
  return 0;
}

} // namespace nicolo::rt
