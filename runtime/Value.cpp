// Makes, shares and frees the counted values of a run.
#include "Value.h"

#include "Context.h"

#include <algorithm>
#include <new>

namespace nicolo::rt {
namespace {

int64_t bytesInRun(int64_t elementType) {
  return elementType == NICOLO_STRING ? sizeof(nicolo_string *) : elementInfo(elementType).bytes;
}

int64_t *ownShape(Value &value) { return reinterpret_cast<int64_t *>(&value + 1); }

Value *newValue(Context &context, int32_t kind, int32_t elementType, std::span<const int64_t> shape,
                int64_t bytes) {
  size_t dataOffset =
      alignUp(Heap::blockOffset + sizeof(Value) + shape.size_bytes()) - Heap::blockOffset;
  char *block = static_cast<char *>(context.allocate(dataOffset + std::max<int64_t>(bytes, 0)));
  auto *value = new (block) Value{
      {kind, elementType, std::ssize(shape), nullptr, block + dataOffset}, 1, nullptr, bytes, 0};
  value->shape = ownShape(*value);
  std::ranges::copy(shape, ownShape(*value));
  return value;
}

Value *newView(Context &context, int32_t kind, int32_t elementType, std::span<const int64_t> shape,
               Value *owner, void *data) {
  Value *view = newValue(context, kind, elementType, shape, -1);
  if (owner && owner->isView())
    owner = owner->owner;
  view->owner = owner ? retain(owner) : nullptr;
  if (data)
    view->data = data;
  return view;
}

[[noreturn]] void failShape(Context &context, int32_t elementType, std::span<const int64_t> shape) {
  nicolo_value tensor{NICOLO_TENSOR, elementType, std::ssize(shape), shape.data(), nullptr};
  if (std::ranges::min(shape) < 0)
    describe(context.error, NICOLO_CHECK_FAILED) << "a dimension is negative: " << tensor;
  else
    describe(context.error, NICOLO_OUT_OF_MEMORY) << "out of memory: cannot allocate " << tensor;
  context.unwind();
}

} // namespace

int64_t Value::elementCount() const { return tensorBytes(dims(), 1); }
int64_t Value::elementBytes() const { return bytesInRun(element_type); }

int64_t tensorBytes(std::span<const int64_t> shape, int64_t elementBytes) {
  int64_t bytes = elementBytes;
  bool empty = false;
  bool overflows = false;
  for (int64_t extent : shape) {
    if (extent < 0)
      return -1;
    empty |= extent == 0;
    overflows |= __builtin_mul_overflow(bytes, extent, &bytes);
  }
  if (empty)
    return 0;
  return overflows || bytes > maxBytes ? -1 : bytes;
}

Value *newTensor(Context &context, int32_t elementType, std::span<const int64_t> shape,
                 int64_t bytes) {
  return newValue(context, NICOLO_TENSOR, elementType, shape, bytes);
}

Value *newTensor(Context &context, int32_t elementType, std::span<const int64_t> shape) {
  int64_t bytes = tensorBytes(shape, bytesInRun(elementType));
  if (bytes < 0)
    failShape(context, elementType, shape);
  return newTensor(context, elementType, shape, bytes);
}

Value *newList(Context &context, int32_t kind, int64_t capacity) {
  const int64_t shape[] = {0};
  return newValue(context, kind, 0, shape, capacity * int64_t{sizeof(Value *)});
}

void append(Value &list, Value *item) {
  static_cast<Value **>(list.data)[list.filled++] = item;
  *ownShape(list) = list.filled;
}

Value *appended(Context &context, Value &list, Value *item) {
  Value &block = list.isView() ? *list.owner : list;
  int64_t length = list.shape[0];
  // The slot after the block's last item is invisible to every list that exists so far.
  if (length == block.filled && length < block.bytes / int64_t{sizeof(Value *)}) {
    static_cast<Value **>(block.data)[block.filled++] = retain(item);
    return newView(context, list.kind, 0, {&block.filled, 1}, &block, block.data);
  }
  Value *longer = newList(context, list.kind, 2 * length + 8);
  for (Value *old : list.items())
    append(*longer, retain(old));
  append(*longer, retain(item));
  return longer;
}

Value *nicolo_rt_tensor(Context *context, int64_t elementType, int64_t rank, const int64_t *shape) {
  return newTensor(*context, static_cast<int32_t>(elementType), {shape, size_t(rank)});
}

Value *nicolo_rt_view(Context *context, Value *ownerOrNull, void *data, int64_t elementType,
                      int64_t rank, const int64_t *shape) {
  return newView(*context, NICOLO_TENSOR, static_cast<int32_t>(elementType), {shape, size_t(rank)},
                 ownerOrNull, data);
}

void nicolo_rt_retain(Context *, Value *value) { retain(value); }

void nicolo_rt_release(Context *context, Value *value) {
  if (--value->references > 0)
    return;
  if (value->owner)
    nicolo_rt_release(context, value->owner);
  for (int64_t i = 0; i < value->filled; ++i)
    nicolo_rt_release(context, static_cast<Value **>(value->data)[i]);
  context->heap.free(value);
}

} // namespace nicolo::rt
