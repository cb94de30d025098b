/* A library as the first release wrote them, for y = -x. It spells out that release's layouts and
 * includes no header of today's, so it must never follow a change of the interface. */
#include <stdint.h>
#include <stdlib.h>

struct value {
  int32_t kind, element_type;
  int64_t rank;
  const int64_t *shape;
  float *data;
};
struct dim {
  int64_t size;
  const char *name;
};
struct type {
  int32_t kind, element_type;
  int64_t rank;
  const struct dim *dims;
  const struct type *inner;
};
struct port {
  const char *name;
  const struct type *type;
  uint64_t flags;
};
struct error {
  int32_t status;
  char message[1020];
};
struct context_options {
  uint32_t size;
  int32_t threads;
  void *allocator[3], *pool_self;
  void (*parallel_for)(void *, int32_t, int64_t, void (*)(void *, int64_t, int64_t, int32_t),
                       void *);
  uint64_t memory_limit, flags;
  const void *weights_path, *weights;
  uint64_t weights_size;
};
struct run_options {
  uint32_t size;
  const int32_t *cancel;
  const struct {
    float *data;
    uint64_t size;
  } *buffers;
};

static struct context_options settings;

static int32_t create(const struct context_options *options, void **context, struct error *error) {
  if (options->size < sizeof *options || options->threads != 2 || options->flags ||
      options->weights_path || options->weights)
    return (*error = (struct error){1, "the options have moved"}).status;
  settings = *options;
  *context = &settings;
  return 0;
}

static void negate(void *data, int64_t begin, int64_t end, int32_t worker) {
  for ((void)worker; begin < end; ++begin)
    ((float *)data)[begin] *= -1;
}

static int32_t run(void *context, const struct value *x, uint64_t input_count, struct value **y,
                   uint64_t output_count, const struct run_options *options, struct error *error) {
  if (options && options->cancel && *options->cancel)
    return (*error = (struct error){4, "the run was cancelled"}).status;
  if (context != &settings || input_count != 1 || output_count != 1 || x->kind != 1 ||
      x->element_type != 1 || x->rank != 1)
    return (*error = (struct error){1, "input 'x': expected float32[n]"}).status;
  struct output {
    struct value value;
    int64_t length;
    float data[];
  } *output = malloc(sizeof *output + (*x->shape * sizeof(float)));
  float *data = options && options->buffers ? options->buffers->data : output->data;
  output->length = *x->shape;
  output->value = (struct value){1, 1, 1, &output->length, data};
  for (int64_t i = 0; i < output->length; ++i)
    data[i] = x->data[i];
  if (settings.parallel_for)
    settings.parallel_for(settings.pool_self, settings.threads, output->length, negate, data);
  else
    negate(data, 0, output->length, 0);
  *y = &output->value;
  return 0;
}

static void ignore(void *context) { (void)context; }

static const struct type vector = {1, 1, 1, &(const struct dim){-1, "n"}, NULL};
static const struct port ports[] = {{"x", &vector, 0}, {"y", &vector, 0}, {"w", &vector, 0}};
static const char *const property[] = {"key", "value"};

/* The last word stands for the private fields that follow the 184 public bytes. */
#define WORD(number) ((const void *)(number))
const void *const nicolo_model_v1[] = {
    WORD(184), create,  ignore,    run,      free,       WORD(1),  ports,   WORD(1),
    ports + 1, WORD(1), ports + 2, "maker",  "graph",    "domain", "doc",   "graph doc",
    WORD(7),   WORD(1), property,  "target", "features", ignore,   WORD(0), abort};

__attribute__((used, section(".nicolo.description"))) static const char description[] =
    "{\"inputs\":[{\"has_default\":false,\"name\":\"x\",\"type\":{\"element_type\":1,\"kind\":1,"
    "\"shape\":[\"n\"],\"text\":\"float32[n]\"}}],\"library\":{\"compiler\":\"0.1.0\","
    "\"cpu\":\"x86-64\",\"provider\":\"tuned\",\"target\":\"x86_64-unknown-linux-gnu\","
    "\"weight_bytes\":0,\"weight_file\":\"\"}}";
