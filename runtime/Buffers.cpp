// Gets each output into its buffer, with no copy where that is safe.
#include "Buffers.h"

#include "Context.h"
#include "Value.h"

#include <algorithm>
#include <cstring>

namespace nicolo::rt {
namespace {

bool overlaps(const nicolo_buffer &buffer, const void *data, size_t bytes) {
  auto a = reinterpret_cast<uintptr_t>(buffer.data), b = reinterpret_cast<uintptr_t>(data);
  return a && b && buffer.size && bytes && (a <= b ? b - a < buffer.size : a - b < bytes);
}

bool isAligned(const nicolo_buffer &buffer, int64_t elementType) {
  return reinterpret_cast<uintptr_t>(buffer.data) % elementInfo(elementType).alignment == 0;
}

Message complain(Context &context, size_t output) {
  Message message = describe(context.error, NICOLO_INVALID_ARGUMENT);
  (message << "output '").name(context.model.description.outputs[output].name) << "': ";
  return message;
}

} // namespace

void Buffers::begin(Context &context, const nicolo_buffer *buffers) {
  given = buffers;
  count = given ? context.model.description.output_count : 0;
  if (!given)
    return;
  states = static_cast<State *>(context.allocate(count * sizeof(State)));
  std::fill_n(states, count, State{});
  for (size_t i = 0; i < count; ++i)
    for (size_t j = 0; j < i; ++j)
      if (overlaps(given[j], given[i].data, given[i].size)) {
        complain(context, i) << "its buffer overlaps that of another output";
        context.unwind();
      }
}

void Buffers::noteInput(const void *data, size_t bytes) {
  for (size_t i = 0; i < count; ++i)
    states[i].inputs += overlaps(given[i], data, bytes);
}

bool Buffers::fits(size_t output, int64_t elementType, int64_t bytes) const {
  return has(output) && elementType != NICOLO_STRING && size_t(bytes) <= given[output].size &&
         isAligned(given[output], elementType);
}

void *Buffers::writable(size_t output, int64_t elementType, int64_t bytes) const {
  return fits(output, elementType, bytes) && states[output].inputs == 0 ? given[output].data
                                                                        : nullptr;
}

bool Buffers::extend(size_t output, const Value &input, const int64_t *shape) {
  int64_t bytes = tensorBytes({shape, size_t(input.rank)}, input.elementBytes());
  int64_t oldBytes = input.elementCount() * input.elementBytes();
  if (oldBytes == 0 || bytes < 0 || !fits(output, input.element_type, bytes) ||
      input.data != given[output].data || states[output].inputs != 1)
    return false;
  states[output].inputs = 0;
  // Each position before the longer axis has one run of elements. The first run stays.
  int64_t runs = 1;
  for (int64_t axis = 0; bytes != oldBytes && shape[axis] == input.shape[axis]; ++axis)
    runs *= shape[axis];
  auto *data = static_cast<char *>(input.data);
  for (int64_t run = runs - 1; run > 0; --run)
    std::memmove(data + run * (bytes / runs), data + run * (oldBytes / runs), oldBytes / runs);
  return true;
}

Value *Buffers::place(Context &context, size_t output, Value *result) {
  const nicolo_buffer &buffer = given[output];
  if (result->kind != NICOLO_TENSOR || result->element_type == NICOLO_STRING) {
    complain(context, output) << "a buffer takes only numbers, and this is " << *result;
    context.unwind();
  }
  int64_t bytes = result->elementCount() * result->elementBytes();
  if (size_t(bytes) > buffer.size) {
    complain(context, output) << *result << " takes " << bytes << " bytes, and its buffer has "
                              << int64_t(buffer.size);
    context.unwind();
  }
  if (!isAligned(buffer, result->element_type)) {
    complain(context, output) << "its buffer is not aligned for " << *result;
    context.unwind();
  }
  // `result` stays live until the run ends. An input that it shows may lie in any of the buffers.
  const void *source = result->data == buffer.data ? nullptr : result->data;
  if (std::any_of(given, given + count, [&](auto &any) { return overlaps(any, source, bytes); }))
    source = std::memcpy(context.allocate(bytes), source, bytes);
  states[output].source = source;
  states[output].bytes = bytes;
  return nicolo_rt_view(&context, nullptr, buffer.data, result->element_type, result->rank,
                        result->shape);
}

void Buffers::fill() const {
  for (size_t i = 0; i < count; ++i)
    if (states[i].source)
      std::memcpy(given[i].data, states[i].source, states[i].bytes);
}

int64_t nicolo_rt_extend(Context *context, int64_t output, Value *input, const int64_t *shape) {
  return context->buffers.extend(output, *input, shape);
}

Value *nicolo_rt_output(Context *context, int64_t output, int64_t elementType, int64_t rank,
                        const int64_t *shape) {
  int64_t bytes = tensorBytes({shape, size_t(rank)}, elementInfo(elementType).bytes);
  if (void *memory = bytes < 0 ? nullptr : context->buffers.writable(output, elementType, bytes))
    return nicolo_rt_view(context, nullptr, memory, elementType, rank, shape);
  return nicolo_rt_tensor(context, elementType, rank, shape);
}

} // namespace nicolo::rt
