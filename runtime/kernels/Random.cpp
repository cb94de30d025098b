// The keys from which generated code makes random numbers.
#include "Call.h"

#include <unistd.h>

namespace nicolo::rt {

/// ([seed]) -> int64 scalar. With a seed, it is the next key of the context's RandomSeries.
NICOLO_KERNEL(random_key) {
  uint64_t key = 0;
  if (!call.inputs.empty())
    key = call.integer(0) + call.context.randomSeries.takeNextIndex() * 0xd1342543de82ef95;
  else if (getentropy(&key, sizeof key) != 0)
    call.fail("the system gives no random numbers; set the node's seed");
  call.outputs[0] = newTensor(call.context, NICOLO_INT64, {});
  call.outputs[0]->elements<uint64_t>()[0] = key;
}

} // namespace nicolo::rt
