/* The C functions that kernels.yaml names. */
#include <math.h>
#include <nicolo_kernel.h>

nicolo_kernel repeat_last, above, rough_tanh;

/* [a, b] becomes [a, a, b, b]. The output is already allocated, in the manifest's shape. */
const char *repeat_last(const nicolo_call *call) {
  const float *x = call->inputs[0].data;
  float *y = call->outputs[0].data;
  int64_t times = *(const int64_t *)nicolo_find_attribute(call, "times")->data;
  for (int64_t i = 0, count = nicolo_element_count(&call->outputs[0]); i < count; ++i)
    y[i] = x[i / times];
  return NULL;
}

/* The elements that exceed a threshold. */
const char *above(const nicolo_call *call) {
  const float *x = call->inputs[0].data;
  float threshold = *(const float *)nicolo_find_attribute(call, "threshold")->data;
  int64_t count = nicolo_element_count(&call->inputs[0]), kept = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (isnan(x[i]))
      return "the input has a NaN";
    kept += x[i] > threshold;
  }
  float *y = call->allocate(call, 0, 1, &kept);
  for (int64_t i = 0; y && i < count; ++i)
    if (x[i] > threshold)
      *y++ = x[i];
  return NULL;
}

static void rough_tanh_part(void *argument, int64_t begin, int64_t end) {
  const nicolo_call *call = argument;
  const float *x = call->inputs[0].data;
  float *y = call->outputs[0].data;
  for (int64_t i = begin; i < end; ++i) {
    float v = x[i] < -3 ? -3 : x[i] > 3 ? 3 : x[i];
    y[i] = v * (27 + v * v) / (27 + 9 * v * v);
  }
}

/* A rational approximation, on the model's threads at about a nanosecond an element. */
const char *rough_tanh(const nicolo_call *call) {
  int64_t count = nicolo_element_count(&call->inputs[0]);
  call->parallel_for(call, count, count, rough_tanh_part, (void *)call);
  return NULL;
}
