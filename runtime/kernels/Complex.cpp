// Shows complex numbers as pairs of floats.
#include "Call.h"

namespace nicolo::rt {

/// (complex tensor) -> a vector of twice as many floats, over the same memory
NICOLO_KERNEL(complex_parts) {
  Value *x = call.inputs[0];
  int64_t size = 2 * x->elementCount();
  int64_t part = x->element_type == NICOLO_COMPLEX64 ? NICOLO_FLOAT32 : NICOLO_FLOAT64;
  call.outputs[0] = nicolo_rt_view(&call.context, x, x->data, part, 1, &size);
}

} // namespace nicolo::rt
