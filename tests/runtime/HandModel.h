// Runs a `nicolo_model_main` that a test wrote by hand.
#pragma once

#include "Value.h"

#include <atomic>
#include <cstdlib>
#include <gtest/gtest.h>
#include <memory>
#include <string>
#include <vector>

namespace nicolo::rt {

constexpr nicolo_type anyTensor{NICOLO_TENSOR, 0, -1, nullptr, nullptr};
constexpr nicolo_type anySequence{NICOLO_SEQUENCE, 0, -1, nullptr, &anyTensor};

/// Counts, and can be told to fail. Everything must be given back before it ends.
struct CountingAllocator {
  std::atomic<int64_t> calls = 0;
  std::atomic<int64_t> bytes = 0;
  int64_t failingCall = -1;

  ~CountingAllocator() { EXPECT_EQ(bytes, 0); }

  static void *allocate(void *self, size_t size, size_t alignment) {
    auto &counts = *static_cast<CountingAllocator *>(self);
    void *memory = nullptr;
    if (counts.calls++ != counts.failingCall && posix_memalign(&memory, alignment, size) == 0)
      counts.bytes += static_cast<int64_t>(size);
    return memory;
  }
  static void deallocate(void *self, void *memory, size_t size) {
    static_cast<CountingAllocator *>(self)->bytes -= static_cast<int64_t>(size);
    std::free(memory);
  }
};

struct ReleaseOutput {
  void operator()(nicolo_value *output) const { nicolo_rt_release_output(output); }
};
using Output = std::unique_ptr<nicolo_value, ReleaseOutput>;

struct HandModel {
  HandModel(std::vector<nicolo_port> inputs, size_t outputCount, decltype(Variant::main) main,
            int32_t threads = 1, size_t memoryLimit = 0)
      : ports(std::move(inputs)), outputPorts(outputCount, {"y", &anyTensor, 0}), variant{main} {
    model.description.input_count = ports.size();
    model.description.inputs = ports.data();
    model.description.output_count = outputCount;
    model.description.outputs = outputPorts.data();
    nicolo_context_options options{
        sizeof options,
        threads,
        {&memory, CountingAllocator::allocate, CountingAllocator::deallocate},
        {},
        memoryLimit};
    EXPECT_EQ(nicolo_rt_create(&model, &options, &context, &error), NICOLO_OK);
  }
  ~HandModel() { nicolo_rt_destroy(context); }

  /// Empty on failure, which `error` describes.
  std::vector<Output> run(std::vector<nicolo_value> inputs,
                          const nicolo_run_options *options = nullptr) {
    std::vector<nicolo_value *> outputs(model.description.output_count);
    error = {};
    if (nicolo_rt_run(context, inputs.data(), inputs.size(), outputs.data(), outputs.size(),
                      options, &error) != NICOLO_OK)
      return {};
    return {outputs.begin(), outputs.end()};
  }

  std::string refusal(std::vector<nicolo_value> inputs, nicolo_status status) {
    EXPECT_TRUE(run(std::move(inputs)).empty());
    EXPECT_EQ(error.status, status);
    return error.message;
  }

  CountingAllocator memory;
  std::vector<nicolo_port> ports, outputPorts;
  Variant variant;
  Model model{{}, &variant};
  nicolo_context *context = nullptr;
  nicolo_error error{};
};

/// A value of rank 1 that owns its elements.
template <typename T, int32_t Kind, int32_t Element> struct Vector {
  std::vector<T> elements;
  int64_t length = std::ssize(elements);
  nicolo_value value{Kind, Element, 1, &length, elements.data()};
};
using Integers = Vector<int64_t, NICOLO_TENSOR, NICOLO_INT64>;
using Strings = Vector<nicolo_string, NICOLO_TENSOR, NICOLO_STRING>;
template <int32_t Kind> using List = Vector<nicolo_value *, Kind, 0>;

inline std::vector<int64_t> integersOf(const nicolo_value &tensor) {
  const auto *data = static_cast<const int64_t *>(tensor.data);
  return {data, data + tensorBytes({tensor.shape, size_t(tensor.rank)}, 1)};
}

inline const nicolo_value &itemOf(const nicolo_value &list, int64_t index) {
  return *static_cast<nicolo_value **>(list.data)[index];
}

inline int64_t first(const Value *tensor) { return tensor->elements<int64_t>()[0]; }

inline Value *scalar(Context *context, int64_t number) {
  Value *tensor = nicolo_rt_tensor(context, NICOLO_INT64, 0, nullptr);
  tensor->elements<int64_t>()[0] = number;
  return tensor;
}

inline void identity(Context *, Value *const *inputs, Value **outputs) {
  outputs[0] = retain(inputs[0]);
}

} // namespace nicolo::rt
