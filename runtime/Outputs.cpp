// Turns a run's results into values that the caller owns.
#include "Outputs.h"

#include "Context.h"
#include "Value.h"

#include <algorithm>
#include <cstring>

namespace nicolo::rt {
namespace {

bool isUnshared(const Value &tensor) {
  if (tensor.references != 1)
    return false;
  if (!tensor.isView())
    return true;
  // A small slice is copied, so that it does not pin a large block.
  const Value *owner = tensor.owner;
  return owner && owner->references == 1 && owner->data == tensor.data &&
         owner->bytes <= 2 * tensor.elementCount() * tensor.elementBytes();
}

Value *copyNumbers(Context &context, const Value &tensor) {
  Value *copy = newTensor(context, tensor.element_type, tensor.dims());
  std::memcpy(copy->data, tensor.data, copy->bytes);
  return copy;
}

/// The array of nicolo_string and then the characters, in one block.
Value *copyStrings(Context &context, const Value &tensor) {
  std::span strings = tensor.elements<const nicolo_string *>();
  size_t bytes = 0;
  for (const nicolo_string *string : strings) {
    bytes += sizeof(nicolo_string) + (string ? string->size : 0) + 1;
    if (bytes > maxBytes)
      context.failAllocation(static_cast<int64_t>(bytes));
  }
  Value *copy = newTensor(context, NICOLO_STRING, tensor.dims(), static_cast<int64_t>(bytes));
  auto *element = static_cast<nicolo_string *>(copy->data);
  char *text = reinterpret_cast<char *>(element + strings.size());
  for (const nicolo_string *string : strings) {
    *element++ = {text, string ? string->size : 0};
    if (string)
      text = std::copy_n(string->data, string->size, text);
    *text++ = 0;
  }
  return copy;
}

template <typename Visit> void forEachBlock(Value *output, Visit visit) {
  if (output->owner)
    visit(output->owner);
  if (output->kind != NICOLO_TENSOR)
    for (Value *item : output->items())
      forEachBlock(item, visit);
  visit(output);
}

} // namespace

Value *exportOutput(Context &context, Value *value) {
  if (value->kind != NICOLO_TENSOR) {
    Value *list = newList(context, value->kind, value->shape[0]);
    for (Value *item : value->items())
      append(*list, retain(item));
    nicolo_rt_release(&context, value); // first, so that items held by it alone need no copy
    for (Value *&item : list->items())
      item = exportOutput(context, item);
    return list;
  }
  bool isText = value->element_type == NICOLO_STRING;
  if (!isText && isUnshared(*value))
    return value;
  Value *copy = isText ? copyStrings(context, *value) : copyNumbers(context, *value);
  nicolo_rt_release(&context, value);
  return copy;
}

void lendOutput(Context &context, Value *output) {
  forEachBlock(output, [&](Value *block) { context.heap.lend(block); });
}

void nicolo_rt_release_output(nicolo_value *output) {
  if (output)
    forEachBlock(static_cast<Value *>(output), Heap::giveBack);
}

} // namespace nicolo::rt
