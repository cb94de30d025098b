// Calls a user's C function, through the interface of nicolo_kernel.h.
#include "../include/nicolo_kernel.h"
#include "Call.h"

#include <algorithm>

namespace nicolo::rt {
namespace {

/// The operands of the `core.call`. After these come the inputs that are there, and the attributes.
enum Operand : uint8_t {
  Present, ///< 0 or 1 for each input
  Names,   ///< of the attributes
  Plans,   ///< for each output: its element type or 0, its rank or -1, and each extent or -1
};

struct CustomCall : nicolo_call {
  const Call &call;
  std::span<nicolo_value> views = {};
  std::span<Value *> made = {};
  bool failed = false;

  static CustomCall &of(const nicolo_call *call) {
    return const_cast<CustomCall &>(static_cast<const CustomCall &>(*call));
  }

  /// Runs `action`, and holds back its error, which must not unwind through the user's frames.
  template <typename Action> bool attempt(Action action) {
    if (failed)
      return false;
    std::jmp_buf outer;
    memcpy(outer, call.context.exit, sizeof(outer));
    if (_setjmp(call.context.exit) == 0)
      action();
    else
      failed = true;
    memcpy(call.context.exit, outer, sizeof(outer));
    return !failed;
  }

  /// The tensor as the interface has it, where strings are not behind pointers.
  nicolo_value view(const Value &tensor) const {
    nicolo_value result = tensor;
    if (tensor.element_type != NICOLO_STRING)
      return result;
    std::span strings = call.push<nicolo_string>(tensor.elementCount());
    std::ranges::transform(tensor.elements<const nicolo_string *>(), strings.begin(),
                           [](auto *string) { return string ? *string : nicolo_string{"", 0}; });
    result.data = strings.data();
    return result;
  }

  void allocateOutput(size_t output, std::span<const int64_t> shape) {
    Value *tensor = made[output] = newTensor(call.context, views[output].element_type, shape);
    if (tensor->element_type == NICOLO_STRING)
      std::ranges::fill(tensor->elements<const nicolo_string *>(), nullptr);
    views[output] = view(*tensor);
  }

  void allocateOpenOutput(size_t output, int64_t rank, const int64_t *shape) {
    if (output >= views.size() || views[output].kind == NICOLO_NONE || made[output])
      call.fail("the kernel cannot allocate output ", int64_t(output),
                ", which is left out or already has its shape");
    const nicolo_value plan = views[output];
    if (rank < 0 || (plan.rank >= 0 && rank != plan.rank))
      call.fail("the kernel gives output ", int64_t(output), " the wrong rank, ", rank);
    for (int64_t axis = 0; axis < plan.rank; ++axis)
      if (plan.shape[axis] >= 0 && plan.shape[axis] != shape[axis])
        call.fail("the kernel gives axis ", axis, " of output ", int64_t(output), " the extent ",
                  shape[axis], ", and the manifest says ", plan.shape[axis]);
    allocateOutput(output, {shape, static_cast<size_t>(rank)});
  }

  void readInputs() {
    std::span present = call.inputs[Present]->elements<int64_t>();
    std::span names = call.inputs[Names]->elements<const nicolo_string *>();
    std::span tensors = call.push<nicolo_value>(std::ssize(present));
    std::span named = call.push<nicolo_attribute>(std::ssize(names));
    Value *const *next = &call.inputs[Plans] + 1;
    for (size_t i = 0; i < tensors.size(); ++i)
      tensors[i] = present[i] ? view(**next++) : nicolo_value{};
    for (size_t i = 0; i < named.size(); ++i)
      named[i] = {*names[i], view(**next++)};
    input_count = tensors.size();
    inputs = tensors.data();
    attribute_count = named.size();
    attributes = named.data();
  }

  void planOutputs() {
    std::span plans = call.inputs[Plans]->elements<int64_t>();
    views = call.push<nicolo_value>(std::ssize(plans));
    made = call.push<Value *>(std::ssize(plans));
    for (; !plans.empty(); ++output_count) {
      auto type = static_cast<int32_t>(plans[0]);
      int64_t rank = plans[1];
      std::span shape = plans.subspan(2, std::max<int64_t>(rank, 0));
      plans = plans.subspan(2 + shape.size());
      views[output_count] = {type ? NICOLO_TENSOR : NICOLO_NONE, type, rank, shape.data(), nullptr};
      made[output_count] = nullptr;
      if (type && rank >= 0 && std::ranges::count(shape, -1) == 0)
        allocateOutput(output_count, shape);
    }
    views = views.first(output_count);
    outputs = views.data();
  }

  /// Copies the text that the kernel's strings point to into the run's string memory.
  void keepStrings(const Value &tensor, const nicolo_string *given) const {
    for (const nicolo_string *&element : tensor.elements<const nicolo_string *>()) {
      auto *kept = reinterpret_cast<nicolo_string *>(
          call.context.allocateStringBlock(sizeof(*given) + given->size));
      char *text = reinterpret_cast<char *>(kept + 1);
      std::copy_n(given->data, given->size, text);
      *kept = {text, given++->size};
      element = kept;
    }
  }

  void returnOutputs() const {
    Value **next = call.outputs;
    for (size_t i = 0; i < views.size(); ++i) {
      if (views[i].kind == NICOLO_NONE)
        continue;
      if (!made[i])
        call.fail("the kernel did not allocate output ", int64_t(i),
                  ", whose shape the manifest leaves open");
      if (views[i].element_type == NICOLO_STRING)
        keepStrings(*made[i], static_cast<const nicolo_string *>(views[i].data));
      *next++ = made[i];
    }
  }
};

void *allocate(const nicolo_call *call, size_t output, int64_t rank, const int64_t *shape) {
  CustomCall &self = CustomCall::of(call);
  bool done = self.attempt([&] { self.allocateOpenOutput(output, rank, shape); });
  return done ? self.views[output].data : nullptr;
}

void *scratch(const nicolo_call *call, size_t bytes) {
  CustomCall &self = CustomCall::of(call);
  void *memory = nullptr;
  self.attempt([&] { memory = nicolo_rt_push(&self.call.context, static_cast<int64_t>(bytes)); });
  return memory;
}

int parallelFor(const nicolo_call *call, int64_t count, int64_t nanoseconds, nicolo_tasks tasks,
                void *argument) {
  CustomCall &self = CustomCall::of(call);
  const int64_t words[] = {reinterpret_cast<int64_t>(tasks), reinterpret_cast<int64_t>(argument)};
  Kernel run = [](const int64_t *words, int64_t begin, int64_t end, void *) {
    reinterpret_cast<nicolo_tasks>(words[0])(reinterpret_cast<void *>(words[1]), begin, end);
  };
  return self.attempt([&] {
    nicolo_rt_launch(&self.call.context, run, words, std::max<int64_t>(count, 0), nanoseconds, 0);
  });
}

} // namespace

extern "C" void nicolo_kernel_custom(Context *context, const char *node, Value *const *inputs,
                                     int64_t inputCount, Value **outputs, nicolo_kernel *function) {
  Call call{*context, node, {inputs, static_cast<size_t>(inputCount)}, outputs};
  void *mark = nicolo_rt_push(context, 1);
  CustomCall custom{
      {sizeof(nicolo_call), 0, nullptr, 0, nullptr, 0, nullptr, allocate, scratch, parallelFor},
      call};
  custom.readInputs();
  custom.planOutputs();
  const char *message = function(&custom);
  if (custom.failed)
    context->unwind();
  if (message)
    call.fail(message);
  custom.returnOutputs();
  nicolo_rt_pop(context, mark);
}

} // namespace nicolo::rt
