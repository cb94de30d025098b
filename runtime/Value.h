// The counted values of a run: tensors, and lists of other values.
#pragma once

#include "Abi.h"
#include "ElementTypes.h"

#include <span>

namespace nicolo::rt {

/// One heap block: this header, the shape, then the elements unless it is a view. Once others can
/// see a value it never changes. Only the run's own thread touches the counts.
struct Value : nicolo_value {
  int64_t references;
  Value *owner;   // of a view's memory, if that is counted; never itself a view
  int64_t bytes;  // of elements in this block; -1 in a view
  int64_t filled; // items that a list's block retains, which longer views of it may add to

  bool isView() const { return bytes < 0; }
  std::span<const int64_t> dims() const { return {shape, static_cast<size_t>(rank)}; }
  int64_t elementCount() const;
  int64_t elementBytes() const;

  template <typename T> std::span<T> elements() const {
    return {static_cast<T *>(data), static_cast<size_t>(elementCount())};
  }
  std::span<Value *> items() const { return {static_cast<Value **>(data), size_t(shape[0])}; }
};

/// The bytes of a tensor; negative if an extent is, or if the tensor would exceed maxBytes.
int64_t tensorBytes(std::span<const int64_t> shape, int64_t elementBytes);

/// A tensor whose block has `bytes` for its elements, whatever the shape says.
Value *newTensor(Context &, int32_t elementType, std::span<const int64_t> shape, int64_t bytes);
Value *newTensor(Context &, int32_t elementType, std::span<const int64_t> shape);

/// An empty sequence, optional or map, to be filled by `append`.
Value *newList(Context &, int32_t kind, int64_t capacity);
/// Adds to a list that nobody else has seen, and takes over the reference to `item`.
void append(Value &list, Value *item);
/// A new list of the items of `list` and then `item`, which it retains. Amortised O(1).
Value *appended(Context &, Value &list, Value *item);

inline Value *retain(Value *value) {
  ++value->references;
  return value;
}

} // namespace nicolo::rt
