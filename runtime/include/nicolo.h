/* The C interface of a model compiled by Nicolo, version 1.
 *
 * Within a version nothing is removed or renumbered. A struct that opens with `size` may gain
 * fields at its end, where zero means the default; every other struct is frozen. */
#ifndef NICOLO_INTERFACE_V1
#define NICOLO_INTERFACE_V1

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Every library exports a `const nicolo_model` under this name, for dlsym. */
#define NICOLO_MODEL_SYMBOL "nicolo_model_v1"

/* ---- Errors ---- */

typedef int32_t nicolo_status;
enum {
  NICOLO_OK = 0,
  NICOLO_INVALID_ARGUMENT = 1, /* an input or option is not what the model declares */
  NICOLO_CHECK_FAILED = 2,     /* a node refused its operands: shapes clash, an index is wild */
  NICOLO_OUT_OF_MEMORY = 3,
  NICOLO_CANCELLED = 4,
  NICOLO_UNSUPPORTED_CPU = 5
};

/* Written only when a call fails. Wherever a call takes one, NULL is allowed. */
typedef struct nicolo_error {
  nicolo_status status;
  char message[1020]; /* one line of UTF-8 with control characters as \xNN; ends with NUL */
} nicolo_error;

/* ---- Values ---- */

enum {
  NICOLO_NONE = 0, /* an input left out */
  NICOLO_TENSOR = 1,
  NICOLO_SEQUENCE = 2,
  NICOLO_OPTIONAL = 3,
  NICOLO_MAP = 4
};

/* Element types, numbered as ONNX's TensorProto.DataType. Every element takes whole bytes: a bool
 * is one byte, 0 or 1, and a narrower element is the low bits of one byte. */
enum {
  NICOLO_FLOAT32 = 1,
  NICOLO_UINT8 = 2,
  NICOLO_INT8 = 3,
  NICOLO_UINT16 = 4,
  NICOLO_INT16 = 5,
  NICOLO_INT32 = 6,
  NICOLO_INT64 = 7,
  NICOLO_STRING = 8, /* each element is a nicolo_string */
  NICOLO_BOOL = 9,
  NICOLO_FLOAT16 = 10,
  NICOLO_FLOAT64 = 11,
  NICOLO_UINT32 = 12,
  NICOLO_UINT64 = 13,
  NICOLO_COMPLEX64 = 14,
  NICOLO_COMPLEX128 = 15,
  NICOLO_BFLOAT16 = 16,
  NICOLO_FLOAT8_E4M3FN = 17,
  NICOLO_FLOAT8_E4M3FNUZ = 18,
  NICOLO_FLOAT8_E5M2 = 19,
  NICOLO_FLOAT8_E5M2FNUZ = 20,
  NICOLO_UINT4 = 21,
  NICOLO_INT4 = 22,
  NICOLO_FLOAT4_E2M1FN = 23,
  NICOLO_FLOAT8_E8M0FNU = 24,
  NICOLO_UINT2 = 25,
  NICOLO_INT2 = 26,
  NICOLO_FLOAT6_E2M3FN = 27,
  NICOLO_FLOAT6_E3M2FN = 28
};

/* UTF-8 text. In an output, `data[size]` is NUL too. */
typedef struct nicolo_string {
  const char *data;
  size_t size;
} nicolo_string;

/* A tensor has `rank` extents in `shape`, and `data` holds its elements in row-major order, aligned
 * as one element (to 64 bytes in a numeric output).
 *
 * Any other value is a list: `element_type` is 0, `rank` is 1, and `data` holds `shape[0]` pointers
 * to nicolo_value. A sequence lists its elements, and an optional none or one. A map lists two: a
 * tensor of its n keys, then its values, as a tensor of n elements if the declared values are
 * tensors (ONNX's maps hold scalars), and else as a sequence. */
typedef struct nicolo_value {
  int32_t kind;
  int32_t element_type;
  int64_t rank;
  const int64_t *shape;
  void *data;
} nicolo_value;

/* ---- What a model declares ---- */

typedef struct nicolo_dim {
  int64_t size;     /* -1 if dynamic */
  const char *name; /* NULL if unnamed */
} nicolo_dim;

typedef struct nicolo_type {
  int32_t kind;                    /* NICOLO_NONE if the model does not say */
  int32_t element_type;            /* of a tensor, or of a map's keys; 0 if not known */
  int64_t rank;                    /* of a tensor; -1 if not known */
  const nicolo_dim *dims;          /* `rank` of them */
  const struct nicolo_type *inner; /* what a sequence or optional holds, or a map's values */
} nicolo_type;

/* A named input or output. An input must fit its type. An output's dims are only a claim. */
typedef struct nicolo_port {
  const char *name;
  const nicolo_type *type;
  uint64_t flags;
} nicolo_port;

/* The input is an initialiser. A value of kind NICOLO_NONE selects the model's own. */
#define NICOLO_PORT_HAS_DEFAULT 1u

typedef struct nicolo_property {
  const char *key;
  const char *value;
} nicolo_property;

/* ---- Contexts and runs ---- */

/* Both functions may be called from any thread, until the context and its outputs are gone. */
typedef struct nicolo_allocator {
  void *self;
  void *(*allocate)(void *self, size_t bytes, size_t alignment); /* NULL if it cannot */
  void (*deallocate)(void *self, void *memory, size_t bytes);
} nicolo_allocator;

/* Runs tasks [begin, end). `worker` is below `threads`, and no two calls at once share one. */
typedef void (*nicolo_work)(void *argument, int64_t begin, int64_t end, int32_t worker);

/* `parallel_for` has `work` run every task of [0, tasks) once, on at most `threads` threads, and
 * returns when all are done. */
typedef struct nicolo_pool {
  void *self;
  void (*parallel_for)(void *self, int32_t threads, int64_t tasks, nicolo_work work,
                       void *argument);
} nicolo_pool;

typedef struct nicolo_context_options {
  uint32_t size;              /* sizeof(nicolo_context_options) */
  int32_t threads;            /* 0: NICOLO_NUM_THREADS, else the CPUs that the process may use */
  nicolo_allocator allocator; /* zeros: the C library's */
  nicolo_pool pool;           /* zeros: the library's own threads */
  size_t memory_limit;        /* the bytes that a run may use at once; 0: any number */
  uint64_t flags;
  /* For a model compiled with --weights: that file, or its bytes, aligned to 64 and lasting as long
   * as the context. With neither, the file is looked for beside the library or program. */
  const char *weights_path;
  const void *weights;
  size_t weights_size;
  /* Counts the draws of seeded random operators. It starts at 0 and outlives the context. Contexts
   * that share a counter draw from one series, on any threads. With NULL, each of the contexts that
   * exist at once has a series of its own, and the only context always has the first. */
  uint64_t *random_counter;
} nicolo_context_options;

/* The library's threads sleep whenever they wait, which saves power and costs latency. */
#define NICOLO_NO_SPIN 1u

/* Memory for the elements of one numeric output, aligned as one element. */
typedef struct nicolo_buffer {
  void *data; /* NULL: the context supplies it */
  size_t size;
} nicolo_buffer;

typedef struct nicolo_run_options {
  uint32_t size;                  /* sizeof(nicolo_run_options) */
  const volatile int32_t *cancel; /* the run stops soon after any thread makes this non-zero */
  /* NULL, or one for each output, which then has its `data` there. A buffer may overlap inputs, but
   * not another buffer. One that is too small fails the run. */
  const nicolo_buffer *buffers;
} nicolo_run_options;

/* The working memory of one run at a time. Any number of contexts may run at once. */
typedef struct nicolo_context nicolo_context;

typedef struct nicolo_model {
  uint64_t size; /* of this struct, as the library knows it */

  /* Here and in `run`, `options` may be NULL. */
  nicolo_status (*create)(const nicolo_context_options *options, nicolo_context **context,
                          nicolo_error *error);
  void (*destroy)(nicolo_context *context);

  /* Reads `inputs`, in the model's order, without copying them. On success the caller
   * owns each of `outputs`, which share memory with nothing but their buffers. On failure they are
   * NULL, and the context stays usable. */
  nicolo_status (*run)(nicolo_context *context, const nicolo_value *inputs, size_t input_count,
                       nicolo_value **outputs, size_t output_count,
                       const nicolo_run_options *options, nicolo_error *error);

  /* Frees an output with all that it lists; NULL is allowed. Any thread may call it at any time
   * while the library is loaded, also after the context is destroyed. */
  void (*release)(nicolo_value *output);

  size_t input_count;
  const nicolo_port *inputs;
  size_t output_count;
  const nicolo_port *outputs;
  /* Initialisers that were compiled as constants. `--overridable NAME` makes one an input. */
  size_t frozen_count;
  const nicolo_port *frozen;

  /* The model file's metadata. No string is NULL. A NUL inside one is the bytes C0 80. */
  const char *producer_name;
  const char *graph_name;
  const char *domain;
  const char *description;
  const char *graph_description;
  int64_t version;
  size_t property_count;
  const nicolo_property *properties;

  const char *target; /* such as "x86_64-unknown-linux-gnu" */
  /* That the code may use, such as "avx2,fma". For several CPUs, those that they all have. */
  const char *cpu_features;

  /* Gives back the memory that a context keeps for its next run. It does nothing during a run. */
  void (*trim)(nicolo_context *context);
  /* The library's own threads, to be the `pool` of other models' contexts while it is loaded.
   * `flags` is 0 or NICOLO_NO_SPIN. */
  void (*pool)(uint64_t flags, nicolo_pool *pool);

  /* Which of the CPUs that the library was compiled for stands for this one, or NULL if none can.
   * Older libraries end before this field, as `size` shows. */
  const char *(*cpu)(void);

  /* Reads the context's whole weight file, and fails with NICOLO_INVALID_ARGUMENT unless it has the
   * digest that the library holds. It succeeds at once for a library that has no weight file.
   * Older libraries end before this field too. */
  nicolo_status (*verify_weights)(const nicolo_context *context, nicolo_error *error);
  /* The most bytes that the context's last run used at once, as `memory_limit` counts them. */
  size_t (*peak_bytes)(const nicolo_context *context);
} nicolo_model;

#ifdef __cplusplus
}
#endif

#endif
