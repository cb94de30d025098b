// Creates and destroys contexts, and gives generated code their memory and their errors.
#include "Context.h"

#include "Cpu.h"
#include "Pool.h"

#include <algorithm>
#include <new>
#include <utility>

namespace nicolo::rt {
namespace {

constexpr int32_t maxContextThreads = 4096;

nicolo_status refuse(nicolo_error &error, nicolo_status status, const char *reason) {
  describe(error, status) << reason;
  return status;
}

} // namespace

nicolo_status nicolo_rt_create(const Model *model, const nicolo_context_options *given,
                               nicolo_context **context, nicolo_error *errorOrNull) {
  nicolo_error ignored;
  nicolo_error &error = errorOrNull ? *errorOrNull : ignored;
  if (!context)
    return refuse(error, NICOLO_INVALID_ARGUMENT, "the place for the context is null");
  *context = nullptr;
  const Variant *variant = chooseVariant(*model, error);
  if (!variant)
    return error.status;

  nicolo_context_options options{};
  if (!readOptions(given, offsetof(nicolo_context_options, memory_limit), options))
    return refuse(error, NICOLO_INVALID_ARGUMENT, "the options' size field is not set");
  if (options.flags & ~uint64_t{NICOLO_NO_SPIN})
    return refuse(error, NICOLO_INVALID_ARGUMENT, "the options have a flag that is not known");
  if (options.threads < 0)
    return refuse(error, NICOLO_INVALID_ARGUMENT, "the thread count is negative");
  if (!options.allocator.allocate != !options.allocator.deallocate)
    return refuse(error, NICOLO_INVALID_ARGUMENT, "an allocator needs both of its functions");
  options.threads =
      std::min(options.threads ? options.threads : defaultThreadCount(), maxContextThreads);
  if (!options.allocator.allocate)
    options.allocator = systemAllocator();
  if (!options.pool.parallel_for)
    nicolo_rt_pool(options.flags, &options.pool);

  const nicolo_allocator &allocator = options.allocator;
  if (Heap *heap = Heap::create(allocator)) {
    if (void *memory = allocator.allocate(allocator.self, sizeof(nicolo_context), cacheLine)) {
      *context = new (memory) nicolo_context(*model, *variant, options, *heap);
      (*context)->weights = (*context)->weightFile.open(*model, options, error);
      if ((*context)->weights)
        return NICOLO_OK;
      nicolo_rt_destroy(std::exchange(*context, nullptr));
      return error.status;
    }
    heap->close();
  }
  return refuse(error, NICOLO_OUT_OF_MEMORY, "out of memory: cannot allocate a context");
}

void nicolo_rt_destroy(nicolo_context *context) {
  if (!context)
    return;
  nicolo_allocator allocator = context->options.allocator;
  context->heap.close();
  context->~nicolo_context();
  allocator.deallocate(allocator.self, context, sizeof(nicolo_context));
}

void nicolo_rt_trim(nicolo_context *context) {
  if (!context || context->running.exchange(true, std::memory_order_acquire))
    return;
  context->arena.release();
  context->scratchArena.release();
  context->scratch = nullptr;
  context->scratchStride = 0;
  context->heap.release();
  context->running.store(false, std::memory_order_release);
}

size_t nicolo_rt_get_peak_bytes(const nicolo_context *context) {
  return context ? context->peakBytes : 0;
}

void nicolo_rt_pool(uint64_t flags, nicolo_pool *pool) {
  *pool = sharedPool(!(flags & NICOLO_NO_SPIN));
}

const char *nicolo_rt_weights(Context *context) { return context->weights; }

void Context::checkLimit(size_t bytes) {
  if (bytes > maxBytes)
    return;
  if (size_t total = bytesInRun() + bytes;
      options.memory_limit == 0 || total <= options.memory_limit) {
    peakBytes = std::max(peakBytes, total);
    return;
  }
  describe(error, NICOLO_OUT_OF_MEMORY)
      << "out of memory: the run needs at least " << int64_t(bytesInRun() + bytes)
      << " bytes, and its limit is " << int64_t(options.memory_limit);
  unwind();
}

void Context::failAllocation(int64_t bytes) {
  Message message = describe(error, NICOLO_OUT_OF_MEMORY);
  if (bytes < 0)
    message << "out of memory: a size overflows";
  else
    message << "out of memory: cannot allocate " << bytes << " bytes";
  unwind();
}

void Context::failCancelled() {
  describe(error, NICOLO_CANCELLED) << "the run was cancelled";
  unwind();
}

void *Context::allocate(size_t bytes) {
  checkLimit(bytes);
  void *memory = bytes <= maxBytes ? heap.allocate(bytes) : nullptr;
  if (!memory)
    failAllocation(static_cast<int64_t>(bytes));
  return memory;
}

void *nicolo_rt_push(Context *context, int64_t bytes) {
  context->checkLimit(bytes);
  void *memory = bytes >= 0 && bytes <= maxBytes ? context->arena.push(bytes) : nullptr;
  if (!memory)
    context->failAllocation(bytes);
  return memory;
}

void nicolo_rt_pop(Context *context, void *pushed) { context->arena.pop(pushed); }

void nicolo_rt_fail(Context *context, const char *node, const char *format, const int64_t *values) {
  describe(context->error, NICOLO_CHECK_FAILED).name(node).format(format, values);
  context->unwind();
}

void nicolo_rt_report(Context *context, const char *node, const char *format, int64_t a,
                      int64_t b) {
  if (context->reported.load(std::memory_order_relaxed) || context->reported.exchange(true))
    return;
  const int64_t values[] = {a, b};
  describe(context->error, NICOLO_CHECK_FAILED).name(node).format(format, values);
}

void nicolo_rt_poll(Context *context) {
  if (context->cancelled())
    context->failCancelled();
}

void nicolo_rt_observe(nicolo_context *context, const Observer *observer) {
  context->observer = *observer;
}

void nicolo_rt_begin_step(Context *context) {
  if (context->observer.begin)
    context->observer.begin(context->observer.self);
}

void nicolo_rt_end_step(Context *context, int64_t site, const int64_t *words) {
  if (context->observer.end)
    context->observer.end(context->observer.self, site, words, int64_t(context->bytesInRun()));
}

} // namespace nicolo::rt
