// Kernels for tensors whose rank is open.
#include "Call.h"

#include <algorithm>

namespace nicolo::rt {
namespace {

/// Returns a view of the first input with `shape`, which Call::push has allocated, and pops that.
Value *createView(const Call &call, std::span<int64_t> shape) {
  Value *input = call.inputs[0];
  Value *view = nicolo_rt_view(&call.context, input, input->data, input->element_type,
                               std::ssize(shape), shape.data());
  nicolo_rt_pop(&call.context, shape.data());
  return view;
}

} // namespace

/// (tensor) -> int64 scalar
NICOLO_KERNEL(rank) {
  call.outputs[0] = newTensor(call.context, NICOLO_INT64, {});
  call.outputs[0]->elements<int64_t>()[0] = call.inputs[0]->rank;
}

/// (tensor) -> the tensor without its axes of extent 1
NICOLO_KERNEL(squeeze) {
  std::span dims = call.inputs[0]->dims();
  std::span shape = call.push<int64_t>(std::ssize(dims) + 1);
  auto end = std::ranges::remove_copy(dims, shape.begin(), 1).out;
  call.outputs[0] = createView(call, {shape.begin(), end});
}

/// (tensor, references...) -> the tensor with the largest rank of the references. The leading axes
/// that this adds or removes have extent 1.
NICOLO_KERNEL(with_rank_of) {
  size_t rank = 0;
  for (const Value *reference : call.inputs.subspan(1))
    rank = std::max(rank, reference->dims().size());
  std::span dims = call.inputs[0]->dims();
  std::span shape = call.push<int64_t>(int64_t(rank) + 1).first(rank);
  std::ranges::fill(shape, 1);
  std::ranges::copy_backward(dims.last(std::min(rank, dims.size())), shape.end());
  call.outputs[0] = createView(call, shape);
}

} // namespace nicolo::rt
