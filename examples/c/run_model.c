// Runs a compiled model on files of raw elements, and writes its first output, of floats, to one.
//
//   nicolo compile model.onnx -o libmodel.so
//   cc run_model.c -I. -L. -lmodel -Wl,-rpath,. -o run_model
//   ./run_model logits.bin 1x3x224x224 image.bin
//
// After the output's file come a shape and a file for each input, in the order that model.h lists.

#include "model.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMaxRank = 8 };

static _Noreturn void die(const char *subject, const char *reason) {
  fprintf(stderr, "%s: %s\n", subject, reason);
  exit(1);
}

static size_t countElements(const nicolo_value *tensor) {
  size_t count = 1;
  for (int64_t axis = 0; axis < tensor->rank; ++axis)
    count *= (size_t)tensor->shape[axis];
  return count;
}

static nicolo_value readInput(const nicolo_port *port, char *sizes, const char *path,
                              int64_t shape[kMaxRank]) {
  nicolo_value tensor = {NICOLO_TENSOR, port->type->element_type, 0, shape, NULL};
  if (tensor.element_type != NICOLO_FLOAT32 && tensor.element_type != NICOLO_INT64)
    die(port->name, "this example reads only float32 and int64");
  do
    shape[tensor.rank++] = strtoll(sizes, &sizes, 10);
  while (*sizes++ == 'x' && tensor.rank < kMaxRank);

  const size_t count = countElements(&tensor);
  const size_t size = tensor.element_type == NICOLO_INT64 ? sizeof(int64_t) : sizeof(float);
  tensor.data = calloc(count, size);
  FILE *file = fopen(path, "rb");
  if (!file || !tensor.data || fread(tensor.data, size, count, file) != count)
    die(path, "cannot read a tensor of that shape");
  fclose(file);
  return tensor;
}

static void writeOutput(const nicolo_port *port, const nicolo_value *tensor, const char *path) {
  if (tensor->element_type != NICOLO_FLOAT32)
    die(port->name, "this example writes only float32");
  const size_t count = countElements(tensor);
  FILE *file = fopen(path, "wb");
  if (!file || fwrite(tensor->data, sizeof(float), count, file) != count || fclose(file))
    die(path, "cannot write the file");
  printf("%s:", port->name);
  for (int64_t axis = 0; axis < tensor->rank; ++axis)
    printf(" %" PRId64, tensor->shape[axis]);
  printf("\n");
}

int main(int argc, char **argv) {
  if (argc != 2 + (2 * model_input_count))
    die("usage", "run_model OUTPUT_FILE [SHAPE INPUT_FILE]...");
  const nicolo_model *model = model_describe();

  int64_t shapes[model_input_count][kMaxRank];
  nicolo_value inputs[model_input_count];
  for (int i = 0; i < model_input_count; ++i)
    inputs[i] = readInput(&model->inputs[i], argv[2 + (2 * i)], argv[3 + (2 * i)], shapes[i]);

  nicolo_error error;
  nicolo_context *context;
  if (model_create_context(NULL, &context, &error) != NICOLO_OK)
    die("cannot create a context", error.message);
  nicolo_value *outputs[model_output_count];
  if (model_run(context, inputs, model_input_count, outputs, model_output_count, NULL, &error))
    die("cannot run the model", error.message);
  writeOutput(&model->outputs[0], outputs[0], argv[1]);

  for (int i = 0; i < model_output_count; ++i)
    model_release_output(outputs[i]);
  model_destroy_context(context);
  for (int i = 0; i < model_input_count; ++i)
    free(inputs[i].data);
  return 0;
}
