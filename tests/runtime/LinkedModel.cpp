// A model written by hand, which uses the pool, libm, the weights and the float16 routines:
// y[i] = float16(x[i]) * exp(the float at byte `at` of the weights).
#include "Value.h"

#include <cmath>

namespace nicolo::rt {

extern "C" void nicolo_model_main(Context *context, Value *const *inputs, Value **outputs) {
  outputs[0] = nicolo_rt_tensor(context, NICOLO_FLOAT32, 1, inputs[0]->shape);
  const int64_t args[] = {intptr_t(inputs[0]->data), intptr_t(outputs[0]->data),
                          intptr_t(nicolo_rt_weights(context)) + inputs[1]->elements<int64_t>()[0]};
  Kernel kernel = [](const int64_t *args, int64_t begin, int64_t end, void *) {
    for (int64_t i = begin; i < end; ++i)
      reinterpret_cast<float *>(args[1])[i] = _Float16(reinterpret_cast<float *>(args[0])[i]) *
                                              std::exp(*reinterpret_cast<float *>(args[2]));
  };
  nicolo_rt_launch(context, kernel, args, inputs[0]->shape[0], 1'000'000, 0);
}

} // namespace nicolo::rt
