// The wrapper round generated code: one run, from the caller's inputs to the caller's outputs.
#include "Context.h"
#include "Inputs.h"
#include "Outputs.h"
#include "Value.h"

#include <algorithm>

namespace nicolo::rt {
namespace {

nicolo_status refuse(nicolo_error *error, const char *format, int64_t a = 0, int64_t b = 0) {
  const int64_t values[] = {a, b};
  if (error)
    describe(*error, NICOLO_INVALID_ARGUMENT).format(format, values);
  return NICOLO_INVALID_ARGUMENT;
}

// Out of line, because a function that calls setjmp is compiled with few optimisations.
[[gnu::noinline]] void run(Context &context, const nicolo_value *inputs, nicolo_value **outputs,
                           const nicolo_buffer *buffers) {
  const nicolo_model &model = context.model.description;
  nicolo_rt_poll(&context);
  // On the heap, so that the arena's first push is the model's own, which sizes its chunk.
  auto **values = static_cast<Value **>(
      context.allocate((model.input_count + model.output_count) * sizeof(Value *)));
  std::span results(values + model.input_count, model.output_count);

  context.buffers.begin(context, buffers);
  for (size_t i = 0; i < model.input_count; ++i)
    values[i] = importInput(context, i, inputs[i]);
  context.variant.main(&context, values, results.data());
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = context.buffers.has(i) ? context.buffers.place(context, i, results[i])
                                        : exportOutput(context, results[i]);

  // Nothing can fail from here on.
  context.buffers.fill();
  for (Value *result : results) {
    lendOutput(context, result);
    *outputs++ = result;
  }
}

bool tryRun(Context &context, const nicolo_value *inputs, nicolo_value **outputs,
            const nicolo_buffer *buffers) {
  if (_setjmp(context.exit))
    return false;
  run(context, inputs, outputs, buffers);
  return true;
}

} // namespace

nicolo_status nicolo_rt_run(nicolo_context *context, const nicolo_value *inputs, size_t inputCount,
                            nicolo_value **outputs, size_t outputCount,
                            const nicolo_run_options *given, nicolo_error *error) {
  if (outputs)
    std::fill_n(outputs, outputCount, nullptr);
  if (!context || (inputCount && !inputs) || (outputCount && !outputs))
    return refuse(error, "the context, the inputs or the outputs are null");
  const nicolo_model &model = context->model.description;
  if (inputCount != model.input_count)
    return refuse(error, "expected {} inputs, got {}", int64_t(model.input_count),
                  int64_t(inputCount));
  if (outputCount != model.output_count)
    return refuse(error, "expected room for {} outputs, got {}", int64_t(model.output_count),
                  int64_t(outputCount));
  nicolo_run_options options{};
  if (!readOptions(given, offsetof(nicolo_run_options, buffers), options))
    return refuse(error, "the options' size field is not set");
  if (context->running.exchange(true, std::memory_order_acquire))
    return refuse(error, "the context is in another run; give each thread its own");

  context->cancel = options.cancel;
  context->scratchInRun = context->peakBytes = context->stringBytes = 0;
  context->stringBlocks = nullptr;
  context->reported.store(false, std::memory_order_relaxed);
  context->heap.beginRun();
  nicolo_status status =
      tryRun(*context, inputs, outputs, options.buffers) ? NICOLO_OK : context->error.status;
  context->heap.endRun();
  context->arena.reset();
  if (status != NICOLO_OK && error)
    *error = context->error;
  context->running.store(false, std::memory_order_release);
  return status;
}

} // namespace nicolo::rt
