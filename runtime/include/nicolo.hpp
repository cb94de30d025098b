// The C++20 interface of a model compiled by Nicolo: owners, spans and exceptions round the C one.
#ifndef NICOLO_CPP_INTERFACE_V1
#define NICOLO_CPP_INTERFACE_V1

#ifndef NICOLO_INTERFACE_V1
#include "nicolo.h"
#endif

#include <algorithm>
#include <array>
#include <complex>
#include <memory>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace nicolo {
inline namespace v1 {

class Failure : public std::runtime_error {
public:
  Failure(nicolo_status code, const std::string &message) : runtime_error(message), status(code) {}
  nicolo_status status;
};

/// The element type of a C++ type. Specialise it for a type of your own, such as a half float.
template <typename T> inline constexpr int32_t elementType = 0;
template <> inline constexpr int32_t elementType<float> = NICOLO_FLOAT32;
template <> inline constexpr int32_t elementType<double> = NICOLO_FLOAT64;
template <> inline constexpr int32_t elementType<bool> = NICOLO_BOOL;
template <> inline constexpr int32_t elementType<int8_t> = NICOLO_INT8;
template <> inline constexpr int32_t elementType<int16_t> = NICOLO_INT16;
template <> inline constexpr int32_t elementType<int32_t> = NICOLO_INT32;
template <> inline constexpr int32_t elementType<int64_t> = NICOLO_INT64;
template <> inline constexpr int32_t elementType<uint8_t> = NICOLO_UINT8;
template <> inline constexpr int32_t elementType<uint16_t> = NICOLO_UINT16;
template <> inline constexpr int32_t elementType<uint32_t> = NICOLO_UINT32;
template <> inline constexpr int32_t elementType<uint64_t> = NICOLO_UINT64;
template <> inline constexpr int32_t elementType<std::complex<float>> = NICOLO_COMPLEX64;
template <> inline constexpr int32_t elementType<std::complex<double>> = NICOLO_COMPLEX128;
template <> inline constexpr int32_t elementType<nicolo_string> = NICOLO_STRING;

template <typename Range>
concept Elements =
    std::ranges::contiguous_range<Range> && elementType<std::ranges::range_value_t<Range>> != 0;

/// A view of any value. It owns nothing.
class ValueView {
public:
  ValueView(const nicolo_value &viewed) : value(&viewed) {}

  const nicolo_value &get() const { return *value; }
  std::span<const int64_t> shape() const {
    return {value->shape, static_cast<size_t>(value->rank)};
  }
  /// The elements of a tensor, or the items of a sequence, an optional or a map.
  size_t size() const {
    size_t count = 1;
    for (int64_t extent : shape())
      count *= static_cast<size_t>(extent);
    return count;
  }
  /// Throws unless this is a tensor of T.
  template <typename T> std::span<T> as() const {
    if (value->kind != NICOLO_TENSOR || value->element_type != elementType<std::remove_cv_t<T>>)
      throw Failure(NICOLO_INVALID_ARGUMENT, "the value is not a tensor of that element type");
    return {static_cast<T *>(value->data), size()};
  }
  ValueView item(size_t index) const {
    if (value->kind == NICOLO_TENSOR || index >= size())
      throw Failure(NICOLO_INVALID_ARGUMENT, "the value has no item " + std::to_string(index));
    return *static_cast<nicolo_value **>(value->data)[index];
  }

protected:
  ValueView() = default;
  const nicolo_value *value = nullptr;
};

/// Owns an output. An empty one, before a run or after a move, may only be assigned or destroyed.
class Output : public ValueView {
public:
  Output() = default;
  Output(nicolo_value *output, void (*release)(nicolo_value *))
      : ValueView(*output), owner(output, release) {}

private:
  std::unique_ptr<nicolo_value, void (*)(nicolo_value *)> owner{nullptr, nullptr};
};

/// Borrows the elements of an input.
class Input {
public:
  /// Leaves out an input that is optional or has a default.
  Input() = default;
  Input(const nicolo_value &any) : value(any) {}
  Input(const ValueView &output) : value(output.get()) {}
  /// Throws unless the shape has as many elements as the range.
  template <Elements Range> Input(const Range &elements, std::span<const int64_t> shape) {
    double count = 1; // which cannot overflow
    for (int64_t extent : shape)
      count *= static_cast<double>(extent);
    if (shape.size() > extents.size() || count != static_cast<double>(std::ranges::size(elements)))
      throw Failure(NICOLO_INVALID_ARGUMENT, "an input's shape does not fit its elements");
    std::ranges::copy(shape, extents.begin());
    value = {NICOLO_TENSOR, elementType<std::ranges::range_value_t<Range>>, std::ssize(shape),
             nullptr, const_cast<void *>(static_cast<const void *>(std::ranges::data(elements)))};
  }
  template <Elements Range>
  Input(const Range &elements, std::initializer_list<int64_t> shape)
      : Input(elements, std::span(shape)) {}

  /// Valid while this object lives.
  nicolo_value get() const {
    return {value.kind, value.element_type, value.rank, value.shape ? value.shape : extents.data(),
            value.data};
  }

private:
  nicolo_value value{};
  std::array<int64_t, 16> extents{};
};

template <Elements Range> nicolo_buffer buffer(Range &&elements) {
  return {std::ranges::data(elements), std::span(elements).size_bytes()};
}

/// As nicolo_context_options.
struct ContextOptions {
  int32_t threads = 0;
  nicolo_allocator allocator = {};
  nicolo_pool pool = {};
  size_t memoryLimit = 0;
  bool spin = true;
  const char *weightsPath = nullptr;
  std::span<const std::byte> weights = {};
  uint64_t *randomCounter = nullptr;
};

/// As nicolo_run_options.
struct RunOptions {
  const volatile int32_t *cancel = nullptr;
  std::span<const nicolo_buffer> buffers = {};
};

/// Runs a model, for one thread at a time. Whatever fails throws a Failure.
class Context {
public:
  /// `described` is what NAME_describe() returns.
  explicit Context(const nicolo_model *described, const ContextOptions &options = {})
      : model(described), context(nullptr, model->destroy), arguments(model->input_count),
        results(model->output_count) {
    nicolo_context_options settings{sizeof settings,        options.threads,
                                    options.allocator,      options.pool,
                                    options.memoryLimit,    options.spin ? 0 : NICOLO_NO_SPIN,
                                    options.weightsPath,    options.weights.data(),
                                    options.weights.size(), options.randomCounter};
    nicolo_context *created = nullptr;
    nicolo_error error;
    check(model->create(&settings, &created, &error), error);
    context.reset(created);
  }

  std::vector<Output> run(std::span<const Input> inputs, const RunOptions &options = {}) {
    std::vector<Output> outputs(results.size());
    runInto(inputs, outputs, options);
    return outputs;
  }
  std::vector<Output> run(std::initializer_list<Input> inputs, const RunOptions &options = {}) {
    return run(std::span(inputs), options);
  }

  /// Replaces `outputs`, which may be among the inputs. Once it is warm it allocates nothing.
  void runInto(std::span<const Input> inputs, std::span<Output> outputs,
               const RunOptions &options = {}) {
    expect("inputs", arguments.size(), inputs.size());
    expect("outputs", results.size(), outputs.size());
    if (!options.buffers.empty())
      expect("buffers", results.size(), options.buffers.size());
    std::ranges::transform(inputs, arguments.begin(), &Input::get);
    nicolo_run_options settings{sizeof settings, options.cancel,
                                options.buffers.empty() ? nullptr : options.buffers.data()};
    nicolo_error error;
    check(model->run(context.get(), arguments.data(), arguments.size(), results.data(),
                     results.size(), &settings, &error),
          error);
    for (size_t i = 0; i < results.size(); ++i)
      outputs[i] = Output(results[i], model->release);
  }
  void runInto(std::initializer_list<Input> inputs, std::span<Output> outputs,
               const RunOptions &options = {}) {
    runInto(std::span(inputs), outputs, options);
  }

  /// Gives back the memory that is kept for the next run.
  void trim() { model->trim(context.get()); }
  /// The most bytes that the last run used at once.
  size_t getPeakBytes() const {
    requireField(offsetof(nicolo_model, peak_bytes));
    return model->peak_bytes(context.get());
  }
  /// Reads the whole weight file, and throws if it is damaged.
  void verifyWeights() const {
    requireField(offsetof(nicolo_model, verify_weights));
    nicolo_error error;
    check(model->verify_weights(context.get(), &error), error);
  }

private:
  void requireField(size_t offset) const {
    if (model->size <= offset)
      throw Failure(NICOLO_INVALID_ARGUMENT, "the library predates this function; recompile it");
  }
  static void check(nicolo_status status, const nicolo_error &error) {
    if (status != NICOLO_OK)
      throw Failure(status, error.message);
  }
  static void expect(const char *what, size_t expected, size_t given) {
    if (given != expected)
      throw Failure(NICOLO_INVALID_ARGUMENT, "expected " + std::to_string(expected) + " " + what +
                                                 ", got " + std::to_string(given));
  }

  const nicolo_model *model;
  std::unique_ptr<nicolo_context, void (*)(nicolo_context *)> context;
  std::vector<nicolo_value> arguments;
  std::vector<nicolo_value *> results;
};

} // namespace v1
} // namespace nicolo

#endif
