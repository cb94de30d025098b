// Checks the caller's inputs, and wraps them as values.
#include "Inputs.h"

#include "Context.h"
#include "Value.h"

namespace nicolo::rt {
namespace {

constexpr int64_t maxRank = 1024;

bool fits(const nicolo_type &type, const nicolo_value &tensor) {
  if (type.element_type ? tensor.element_type != type.element_type
                        : elementInfo(tensor.element_type).bytes == 0)
    return false;
  if (type.rank >= 0 && tensor.rank != type.rank)
    return false;
  for (int64_t i = 0; i < type.rank; ++i)
    if (type.dims[i].size >= 0 && tensor.shape[i] != type.dims[i].size)
      return false;
  return true;
}

/// Imports one input, or one value inside it.
struct Importer {
  Context &context;
  const nicolo_port &port;
  const char *part = nullptr; // which value inside the input
  int64_t index = -1;

  Value *import(const nicolo_type &type, const nicolo_value *given) const {
    if (!given)
      refuse("the value is null");
    if (given->kind == NICOLO_NONE && type.kind == NICOLO_OPTIONAL)
      return newList(context, NICOLO_OPTIONAL, 0);
    if (given->kind != NICOLO_NONE &&
        (given->rank < 0 || given->rank > maxRank || (given->rank > 0 && !given->shape)))
      refuse("the rank or shape is not valid");

    // Where the model does not say, only a tensor can be used.
    int32_t kind = type.kind == NICOLO_NONE ? NICOLO_TENSOR : type.kind;
    if (given->kind != kind || (kind == NICOLO_TENSOR && !fits(type, *given))) {
      complain() << "expected " << type << ", got " << *given;
      context.unwind();
    }
    return kind == NICOLO_TENSOR ? importTensor(*given) : importList(type, *given);
  }

private:
  Message complain() const {
    Message message = describe(context.error, NICOLO_INVALID_ARGUMENT);
    (message << "input '").name(port.name) << "': ";
    if (part && index >= 0)
      message << part << " " << index << ": ";
    else if (part)
      message << part << ": ";
    return message;
  }

  [[noreturn]] void refuse(const char *reason) const {
    complain() << reason;
    context.unwind();
  }

  Value *importTensor(const nicolo_value &given) const {
    const ElementInfo &element = elementInfo(given.element_type);
    std::span<const int64_t> shape(given.shape, given.rank);
    int64_t bytes = tensorBytes(shape, element.bytes);
    if (bytes < 0) {
      complain() << given << " is not a possible shape";
      context.unwind();
    }
    if (bytes > 0 && !given.data)
      refuse("the data is null");
    if (bytes > 0 && (reinterpret_cast<uintptr_t>(given.data) & (element.alignment - 1)))
      refuse("the data is not aligned for its element type");
    context.buffers.noteInput(given.data, bytes);
    if (given.element_type != NICOLO_STRING)
      return nicolo_rt_view(&context, nullptr, given.data, given.element_type, given.rank,
                            given.shape);

    Value *tensor = newTensor(context, NICOLO_STRING, shape);
    const auto *string = static_cast<const nicolo_string *>(given.data);
    for (const nicolo_string *&pointer : tensor->elements<const nicolo_string *>()) {
      if (string->size > 0 && !string->data)
        refuse("a string's data is null");
      pointer = string->size > 0 ? string : nullptr;
      ++string;
    }
    return tensor;
  }

  Value *importList(const nicolo_type &type, const nicolo_value &given) const {
    if (given.rank != 1 || tensorBytes({given.shape, 1}, sizeof(void *)) < 0 ||
        (given.shape[0] > 0 && !given.data))
      refuse("a list needs rank 1, its length as the shape, and pointers as the data");
    std::span items(static_cast<const nicolo_value *const *>(given.data), given.shape[0]);
    if (type.kind == NICOLO_MAP)
      return importMap(type, items);
    if (type.kind == NICOLO_OPTIONAL && items.size() > 1)
      refuse("an optional holds at most one value");

    Value *list = newList(context, type.kind, std::ssize(items));
    Importer inner = *this;
    for (const nicolo_value *item : items) {
      if (type.kind == NICOLO_SEQUENCE) {
        inner.part = "element";
        inner.index = list->filled;
      }
      append(*list, inner.import(*type.inner, item));
    }
    return list;
  }

  Value *importMap(const nicolo_type &type, std::span<const nicolo_value *const> items) const {
    if (items.size() != 2)
      refuse("a map lists two values: its keys and its values");
    nicolo_dim count{-1, nullptr};
    nicolo_type keys{NICOLO_TENSOR, type.element_type, 1, &count, nullptr};
    nicolo_type values{NICOLO_SEQUENCE, 0, -1, nullptr, type.inner};
    if (type.inner->kind == NICOLO_TENSOR)
      values = {NICOLO_TENSOR, type.inner->element_type, 1, &count, nullptr};

    Value *map = newList(context, NICOLO_MAP, 2);
    append(*map, Importer{context, port, "keys"}.import(keys, items[0]));
    append(*map, Importer{context, port, "values"}.import(values, items[1]));
    if (items[0]->shape[0] != items[1]->shape[0])
      refuse("a map needs as many values as keys");
    return map;
  }
};

} // namespace

Value *importInput(Context &context, size_t position, nicolo_value given) {
  const nicolo_port &port = context.model.description.inputs[position];
  if (given.kind == NICOLO_NONE && (port.flags & NICOLO_PORT_HAS_DEFAULT)) {
    const Default &own = *context.model.defaults[position];
    given = own.tensor;
    if (given.element_type != NICOLO_STRING)
      given.data = const_cast<char *>(context.weights + own.offset);
  }
  return Importer{context, port}.import(*port.type, &given);
}

} // namespace nicolo::rt
