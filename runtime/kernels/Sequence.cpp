// Kernels that build, read, split and join sequences.
#include "Call.h"

#include <algorithm>
#include <cstring>

namespace nicolo::rt {
namespace {

/// The second or third input as an index in [0, length + slack). Negative counts from the end.
size_t position(const Call &call, size_t input, int64_t slack = 0) {
  int64_t length = call.inputs[0]->shape[0];
  int64_t given = call.integer(input);
  if (given < -length || given >= length + slack)
    call.fail("position ", given, " is outside a sequence of length ", length);
  return given < 0 ? given + length : given;
}

void appendAll(Value &sequence, std::span<Value *const> items) {
  for (Value *item : items)
    append(sequence, retain(item));
}

/// A new sequence of `before`, `middle` and `after`.
Value *join(const Call &call, std::span<Value *const> before, std::span<Value *const> middle = {},
            std::span<Value *const> after = {}) {
  Value *sequence = newList(call.context, NICOLO_SEQUENCE,
                            std::ssize(before) + std::ssize(middle) + std::ssize(after));
  for (auto part : {before, middle, after})
    appendAll(*sequence, part);
  return sequence;
}

/// Copies `rows` runs of bytes. With a constant size, each is one move.
void copyRuns(char *to, int64_t toStride, const char *from, int64_t fromStride, int64_t rows,
              int64_t bytes) {
  auto copy = [&](auto size) {
    for (int64_t row = 0; row < rows; ++row)
      std::memcpy(to + row * toStride, from + row * fromStride, size);
  };
  switch (bytes) {
  case 0: return;
  case 1: return copy(std::integral_constant<size_t, 1>());
  case 2: return copy(std::integral_constant<size_t, 2>());
  case 4: return copy(std::integral_constant<size_t, 4>());
  case 8: return copy(std::integral_constant<size_t, 8>());
  default: return copy(bytes);
  }
}

/// Copies between `whole` and the `parts` that make it up along `axis`, in blocks of rows that stay
/// in the cache.
void exchange(const Call &call, const Value &whole, int64_t axis, std::span<Value *const> parts,
              bool fillsWhole) {
  if (whole.elementCount() == 0)
    return;
  int64_t rows = tensorBytes(whole.dims().first(axis), 1);
  int64_t stride = tensorBytes(whole.dims().subspan(axis), whole.elementBytes());
  int64_t block = std::max<int64_t>(16384 / stride, 16);
  call.parallel((rows + block - 1) / block, rows * stride / 32, 0, [&](int64_t task, void *) {
    int64_t first = task * block, count = std::min(block, rows - first);
    char *inWhole = static_cast<char *>(whole.data) + first * stride;
    for (const Value *part : parts) {
      int64_t bytes = part->elementCount() * part->elementBytes() / rows;
      char *inPart = static_cast<char *>(part->data) + first * bytes;
      if (fillsWhole)
        copyRuns(inWhole, stride, inPart, bytes, count, bytes);
      else
        copyRuns(inPart, bytes, inWhole, stride, count, bytes);
      inWhole += bytes;
    }
  });
}

/// Joins the tensors of the first input, which is not empty.
Value *concatenate(const Call &call, int64_t givenAxis, bool isNew) {
  std::span items = call.inputs[0]->items();
  int64_t rank = items[0]->rank + isNew, axis = givenAxis < 0 ? givenAxis + rank : givenAxis;
  if (axis < 0 || axis >= rank)
    call.fail("axis ", givenAxis, " is out of range for rank ", rank);
  // As in Concat, the other extents of a tensor that is empty along the axis do not count.
  auto isSkipped = [&](const Value *item) {
    return !isNew && item->rank == rank && item->shape[axis] == 0;
  };
  auto reference = std::ranges::find_if_not(items, isSkipped);
  const Value &first =
      reference == items.end() || (*reference)->rank != items[0]->rank ? *items[0] : **reference;
  std::span before = first.dims().first(axis), after = first.dims().subspan(axis + !isNew);
  std::span shape = call.push<int64_t>(rank);
  std::ranges::copy(after, std::ranges::copy(before, shape.begin()).out + 1);
  shape[axis] = 0;
  for (const Value *item : items) {
    if (isSkipped(item))
      continue;
    if (item->element_type != first.element_type || item->rank != first.rank ||
        !std::ranges::equal(item->dims().first(axis), before) ||
        !std::ranges::equal(item->dims().last(after.size()), after))
      call.fail(isNew ? "cannot stack " : "cannot concatenate ", first, " with ", *item);
    shape[axis] += isNew ? 1 : item->shape[axis];
  }
  Value *whole = newTensor(call.context, first.element_type, shape);
  nicolo_rt_pop(&call.context, shape.data());
  exchange(call, *whole, axis, items, /*fillsWhole=*/true);
  return whole;
}

} // namespace

/// (values...) -> sequence
NICOLO_KERNEL(sequence_construct) { call.outputs[0] = join(call, call.inputs); }

/// (sequence, value[, position]) -> sequence
NICOLO_KERNEL(sequence_insert) {
  std::span items = call.inputs[0]->items();
  size_t at = call.inputs.size() > 2 ? position(call, 2, 1) : items.size();
  call.outputs[0] = at == items.size()
                        ? appended(call.context, *call.inputs[0], call.inputs[1])
                        : join(call, items.first(at), call.inputs.subspan(1, 1), items.subspan(at));
}

/// (sequence, position) -> value
NICOLO_KERNEL(sequence_at) { call.outputs[0] = retain(call.inputs[0]->items()[position(call, 1)]); }

/// (sequence[, position]) -> sequence
NICOLO_KERNEL(sequence_erase) {
  std::span items = call.inputs[0]->items();
  if (items.empty())
    call.fail("cannot erase from an empty sequence");
  size_t at = call.inputs.size() > 1 ? position(call, 1) : items.size() - 1;
  call.outputs[0] = join(call, items.first(at), items.subspan(at + 1));
}

/// (sequence) -> int64 scalar
NICOLO_KERNEL(sequence_length) {
  call.outputs[0] = newTensor(call.context, NICOLO_INT64, {});
  call.outputs[0]->elements<int64_t>()[0] = call.inputs[0]->shape[0];
}

/// (sequence, the result if it is empty) -> its tensors along a new first axis
NICOLO_KERNEL(sequence_stack) {
  call.outputs[0] =
      call.inputs[0]->items().empty() ? retain(call.inputs[1]) : concatenate(call, 0, true);
}

/// (sequence, axis, whether the axis is new) -> tensor
NICOLO_KERNEL(sequence_concat) {
  if (call.inputs[0]->items().empty())
    call.fail("cannot concatenate an empty sequence");
  call.outputs[0] = concatenate(call, call.integer(1), call.integer(2) != 0);
}

/// (tensor, axis, lengths that add up to its extent, whether to drop the axis) -> sequence
NICOLO_KERNEL(sequence_split) {
  const Value &whole = *call.inputs[0];
  int64_t axis = call.integer(1);
  std::span lengths = call.inputs[2]->elements<int64_t>();
  std::span shape = call.push<int64_t>(whole.rank);
  call.outputs[0] = newList(call.context, NICOLO_SEQUENCE, std::ssize(lengths));
  for (int64_t length : lengths) {
    std::ranges::copy(whole.dims(), shape.begin());
    shape[axis] = length;
    bool drops = call.integer(3) != 0;
    std::shift_left(shape.begin() + axis, shape.end(), drops);
    append(*call.outputs[0],
           newTensor(call.context, whole.element_type, shape.first(whole.rank - drops)));
  }
  nicolo_rt_pop(&call.context, shape.data());
  exchange(call, whole, axis, call.outputs[0]->items(), /*fillsWhole=*/false);
}

} // namespace nicolo::rt
