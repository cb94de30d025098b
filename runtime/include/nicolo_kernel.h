/* What a custom kernel is written against. `nicolo kernels header` prints this with nicolo.h. */
#ifndef NICOLO_KERNEL_V1
#define NICOLO_KERNEL_V1

#ifndef NICOLO_INTERFACE_V1
#include "nicolo.h"
#endif

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An int, float or string is a scalar of int64, float32 or string, and a list is a vector. */
typedef struct nicolo_attribute {
  nicolo_string name;
  nicolo_value value;
} nicolo_attribute;

/* Runs tasks [begin, end). */
typedef void (*nicolo_tasks)(void *argument, int64_t begin, int64_t end);

/* One run of one node. Nothing in it outlives the call, and only the calling thread may use its
 * functions. When one of them fails, the kernel should return: the run then ends with that error.
 */
typedef struct nicolo_call nicolo_call;
struct nicolo_call {
  uint64_t size; /* of this struct, as the library knows it */

  /* Tensors, in the order of the signature. One that the node leaves out has the kind NICOLO_NONE
   * and no data. Inputs are read-only. */
  size_t input_count;
  const nicolo_value *inputs;
  /* The kernel writes every element. Where the manifest leaves a shape open, `data` is NULL, and
   * each open extent, or the rank, is -1 until `allocate`. */
  size_t output_count;
  const nicolo_value *outputs;
  /* Those that the node gives or that have a default. */
  size_t attribute_count;
  const nicolo_attribute *attributes;

  /* Gives an open output its shape, and returns its elements, or NULL on failure. */
  void *(*allocate)(const nicolo_call *call, size_t output, int64_t rank, const int64_t *shape);
  /* Memory, aligned to 64 bytes, that is freed after the call; NULL on failure. The text of an
   * output string may be here, in an input, or static. */
  void *(*scratch)(const nicolo_call *call, size_t bytes);
  /* Runs all `count` tasks, on several threads if `nanoseconds`, a rough one-thread estimate of the
   * whole, repays it. Returns 0 if the run was cancelled. */
  int (*parallel_for)(const nicolo_call *call, int64_t count, int64_t nanoseconds,
                      nicolo_tasks tasks, void *argument);
};

/* Returns NULL, or a message that fails the run. Several runs may call it at once. */
typedef const char *nicolo_kernel(const nicolo_call *call);

static inline int64_t nicolo_element_count(const nicolo_value *tensor) {
  int64_t count = 1;
  for (int64_t axis = 0; axis < tensor->rank; ++axis)
    count *= tensor->shape[axis];
  return count;
}

/* NULL if the node leaves the attribute out and it has no default. */
static inline const nicolo_value *nicolo_find_attribute(const nicolo_call *call, const char *name) {
  for (size_t i = 0; i < call->attribute_count; ++i) {
    const nicolo_string *known = &call->attributes[i].name;
    if (known->size == strlen(name) && memcmp(known->data, name, known->size) == 0)
      return &call->attributes[i].value;
  }
  return NULL;
}

#ifdef __cplusplus
}
#endif

#endif
