/* Loads libraries and runs them through the C interface, as driver.py asks on standard input.
 *
 * A number is 8 bytes, and a text or other run of bytes follows its length. A value is its kind,
 * element type, rank and shape, and then its elements' bytes, its strings or the values it lists.
 */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier) */
#include "../runtime/include/nicolo.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LOAD, RUN };

static const unsigned char *element_bytes; /* by element type */
static void *library;
static const nicolo_model *model;
static nicolo_context *context;

/* The memory of one request, as a chain of blocks that each start with the one before. */
static void **blocks;

static void *allocate(size_t bytes) {
  void **block = (void **)aligned_alloc(64, (bytes + 128) / 64 * 64);
  if (!block)
    abort();
  *block = (void *)blocks;
  blocks = block;
  return (char *)block + 64;
}

static void free_request(void) {
  while (blocks) {
    void **block = blocks;
    blocks = (void **)*block;
    free((void *)block);
  }
}

static void read_into(void *memory, size_t bytes) {
  if (fread(memory, 1, bytes, stdin) != bytes)
    exit(0);
}

static int64_t read_number(void) {
  int64_t number = 0;
  read_into(&number, sizeof number);
  return number;
}

static nicolo_string read_bytes(void) {
  size_t size = read_number();
  char *data = allocate(size + 1);
  read_into(data, size);
  data[size] = 0;
  return (nicolo_string){data, size};
}

static void write_number(int64_t number) { fwrite(&number, sizeof number, 1, stdout); }

static void write_bytes(const void *data, size_t size) {
  write_number((int64_t)size);
  fwrite(data, 1, size, stdout);
}

static void write_text(const char *text) { write_bytes(text, strlen(text)); }

static int64_t count_of(const nicolo_value *value) {
  int64_t count = 1;
  for (int64_t axis = 0; axis < value->rank; ++axis)
    count *= value->shape[axis];
  return count;
}

static nicolo_value *read_value(void) {
  nicolo_value *value = allocate(sizeof *value);
  value->kind = (int32_t)read_number();
  value->element_type = (int32_t)read_number();
  value->rank = read_number();
  int64_t *shape = allocate(value->rank * sizeof *shape);
  read_into(shape, value->rank * sizeof *shape);
  value->shape = shape;
  int64_t count = count_of(value);
  if (value->kind != NICOLO_TENSOR) {
    value->data = allocate(count * sizeof(void *));
    for (int64_t i = 0; i < count; ++i)
      ((nicolo_value **)value->data)[i] = read_value();
  } else if (value->element_type == NICOLO_STRING) {
    value->data = allocate(count * sizeof(nicolo_string));
    for (int64_t i = 0; i < count; ++i)
      ((nicolo_string *)value->data)[i] = read_bytes();
  } else {
    value->data = (void *)read_bytes().data;
  }
  return value;
}

static void write_value(const nicolo_value *value) {
  write_number(value->kind);
  write_number(value->element_type);
  write_number(value->rank);
  for (int64_t axis = 0; axis < value->rank; ++axis)
    write_number(value->shape[axis]);
  int64_t count = count_of(value);
  const nicolo_string *strings = value->data;
  if (value->kind != NICOLO_TENSOR)
    for (int64_t i = 0; i < count; ++i)
      write_value(((nicolo_value **)value->data)[i]);
  else if (value->element_type == NICOLO_STRING)
    for (int64_t i = 0; i < count; ++i)
      write_bytes(strings[i].data, strings[i].size);
  else
    write_bytes(value->data, count * element_bytes[value->element_type]);
}

/* Takes a path and a number of threads. Answers with an error's text, or none and the CPU. */
static void load(void) {
  if (library) {
    model->destroy(context);
    dlclose(library);
  }
  library = dlopen(read_bytes().data, RTLD_NOW);
  nicolo_context_options options = {.size = sizeof options, .threads = (int32_t)read_number()};
  if (!library) {
    write_text(dlerror());
    return;
  }
  model = dlsym(library, NICOLO_MODEL_SYMBOL);
  nicolo_error error = {0};
  nicolo_status status = model->create(&options, &context, &error);
  write_text(error.message);
  if (status == NICOLO_OK)
    write_text(model->cpu());
}

static int64_t nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (time.tv_sec * 1000000000) + time.tv_nsec;
}

/* Takes the nanoseconds to repeat the run for, and the inputs. Answers with an error's text, or
 * none, the nanoseconds of each run, and the last one's outputs. */
static void run(void) {
  enum { most_runs = 1 << 20 };
  static int64_t times[most_runs];
  int64_t duration = read_number();
  size_t input_count = model->input_count, output_count = model->output_count, runs = 0;
  nicolo_value *inputs = allocate(input_count * sizeof *inputs);
  nicolo_value **outputs = (nicolo_value **)allocate(output_count * sizeof(void *));
  for (size_t i = 0; i < input_count; ++i)
    inputs[i] = *read_value();

  nicolo_error error = {0};
  int64_t start = nanoseconds(), end = start + duration;
  while (!model->run(context, inputs, input_count, outputs, output_count, NULL, &error)) {
    int64_t now = nanoseconds();
    times[runs++] = now - start;
    start = now;
    int is_last = now >= end || runs == most_runs;
    if (is_last) {
      write_text("");
      write_bytes(times, runs * sizeof *times);
    }
    for (size_t i = 0; i < output_count; ++i) {
      if (is_last)
        write_value(outputs[i]);
      model->release(outputs[i]);
    }
    if (is_last)
      return;
  }
  write_text(error.message);
}

int main(void) {
  static unsigned char sizes[64];
  read_into(sizes, sizeof sizes);
  element_bytes = sizes;
  for (;;) {
    (read_number() == LOAD ? load : run)();
    fflush(stdout);
    free_request();
  }
}
