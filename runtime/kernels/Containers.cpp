// Kernels for optionals and maps. The sequence kernels read both, as they are lists too.
#include "Call.h"

namespace nicolo::rt {

/// ([value]) -> optional
NICOLO_KERNEL(optional_construct) {
  call.outputs[0] = newList(call.context, NICOLO_OPTIONAL, 1);
  for (Value *value : call.inputs)
    append(*call.outputs[0], retain(value));
}

/// (optional) -> value
NICOLO_KERNEL(optional_get) {
  if (call.inputs[0]->items().empty())
    call.fail("the optional holds no value");
  call.outputs[0] = retain(call.inputs[0]->items()[0]);
}

/// (float32[rows, n], n keys) -> a sequence of maps
NICOLO_KERNEL(zip_map) {
  Value *values = call.inputs[0];
  call.outputs[0] = newList(call.context, NICOLO_SEQUENCE, values->shape[0]);
  for (int64_t row = 0; row < values->shape[0]; ++row) {
    Value *map = newList(call.context, NICOLO_MAP, 2);
    float *first = values->elements<float>().data() + row * values->shape[1];
    append(*map, retain(call.inputs[1]));
    append(*map,
           nicolo_rt_view(&call.context, values, first, NICOLO_FLOAT32, 1, values->shape + 1));
    append(*call.outputs[0], map);
  }
}

} // namespace nicolo::rt
