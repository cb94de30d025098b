// What a caller controls of a run's memory: output buffers, a limit, and trimming.
#include "HandModel.h"

#include <algorithm>

namespace nicolo::rt {
namespace {

constexpr nicolo_port x{"x", &anyTensor, 0};

/// Gives its input reversed, which would go wrong in place, and the address that it wrote to.
void reverse(Context *context, Value *const *inputs, Value **outputs) {
  outputs[0] = nicolo_rt_output(context, 0, NICOLO_INT64, 1, inputs[0]->shape);
  std::span from = inputs[0]->elements<int64_t>();
  for (size_t i = 0; i < from.size(); ++i)
    outputs[0]->elements<int64_t>()[i] = from[from.size() - 1 - i];
  outputs[1] = scalar(context, intptr_t(outputs[0]->data));
}

nicolo_buffer bufferOf(std::span<int64_t> elements) {
  return {elements.data(), elements.size_bytes()};
}

std::vector<Output> runInto(HandModel &model, std::vector<nicolo_value> inputs,
                            std::vector<nicolo_buffer> buffers) {
  nicolo_run_options options{.size = sizeof options, .buffers = buffers.data()};
  return model.run(std::move(inputs), &options);
}

TEST(Buffers, AreWrittenDirectly) {
  HandModel model({x}, 2, reverse);
  std::vector<int64_t> y(4, -1);
  auto outputs = runInto(model, {Integers{{1, 2, 3}}.value}, {bufferOf(y), {}});
  EXPECT_EQ(y, (std::vector<int64_t>{3, 2, 1, -1}));
  EXPECT_EQ(outputs[0]->data, y.data());
  EXPECT_EQ(outputs[0]->shape[0], 3);
  EXPECT_EQ(integersOf(*outputs[1])[0], intptr_t(y.data()));
}

TEST(Buffers, MayOverlapAnInput) {
  HandModel model({x}, 2, reverse);
  Integers memory{{1, 2, 3, 4}, 3};
  runInto(model, {memory.value}, {bufferOf(memory.elements), {}});
  EXPECT_EQ(memory.elements, (std::vector<int64_t>{3, 2, 1, 4}));
  runInto(model, {memory.value}, {bufferOf(std::span(memory.elements).subspan(1)), {}});
  EXPECT_EQ(memory.elements, (std::vector<int64_t>{3, 1, 2, 3}));
}

TEST(Buffers, SwapInputsThatPassStraightThrough) {
  HandModel model({x, x}, 3, [](Context *, Value *const *inputs, Value **outputs) {
    for (int i = 0; i < 3; ++i)
      outputs[i] = retain(inputs[1 - i % 2]);
  });
  Integers a{{1, 2}}, b{{3, 4}};
  auto outputs =
      runInto(model, {a.value, b.value}, {bufferOf(a.elements), bufferOf(b.elements), {}});
  EXPECT_EQ(a.elements, (std::vector<int64_t>{3, 4}));
  EXPECT_EQ(b.elements, (std::vector<int64_t>{1, 2}));
  EXPECT_EQ(integersOf(*outputs[2]), a.elements);
}

TEST(Buffers, ThatDoNotFitAreRefused) {
  HandModel model({x}, 2, reverse);
  Integers input{{1, 2, 3}};
  std::vector<int64_t> y(4);
  auto refusal = [&](std::vector<nicolo_buffer> buffers) {
    EXPECT_TRUE(runInto(model, {input.value}, std::move(buffers)).empty());
    EXPECT_EQ(input.elements, (std::vector<int64_t>{1, 2, 3}));
    return std::string(model.error.message);
  };
  EXPECT_EQ(refusal({{y.data(), 23}, {}}),
            "output 'y': int64[3] takes 24 bytes, and its buffer has 23");
  EXPECT_EQ(refusal({bufferOf(input.elements), {y.data(), 0}}),
            "output 'y': int64[] takes 8 bytes, and its buffer has 0");
  EXPECT_EQ(refusal({{reinterpret_cast<char *>(y.data()) + 1, 24}, {}}),
            "output 'y': its buffer is not aligned for int64[3]");
  EXPECT_EQ(refusal({bufferOf(y), {&y[3], 8}}),
            "output 'y': its buffer overlaps that of another output");

  HandModel text({x}, 1, identity);
  EXPECT_TRUE(runInto(text, {Strings{{{"a", 1}}}.value}, {bufferOf(y)}).empty());
  EXPECT_STREQ(text.error.message,
               "output 'y': a buffer takes only numbers, and this is string[1]");
}

/// Takes as many bytes of the arena, of scratch and of the heap as its input says.
void take(Context *context, Value *const *inputs, Value **outputs) {
  std::span bytes = inputs[0]->elements<int64_t>();
  nicolo_rt_push(context, bytes[0]);
  nicolo_rt_launch(
      context, [](const int64_t *, int64_t, int64_t, void *) {}, nullptr, 1, 0, bytes[1]);
  outputs[0] = nicolo_rt_tensor(context, NICOLO_UINT8, 1, &bytes[2]);
}

TEST(Limit, CountsAllOfOneRunAndNothingOfEarlierOnes) {
  HandModel model({x}, 1, take, 1, 100'000);
  for (const auto &fits : {std::vector<int64_t>{90'000, 0, 0},
                           {0, 90'000, 0},
                           {0, 0, 90'000},
                           {30'000, 30'000, 30'000}})
    EXPECT_EQ(model.run({Integers{fits}.value}).size(), 1) << model.error.message;
  for (const auto &exceeds : {std::vector<int64_t>{101'000, 0, 0},
                              {0, 101'000, 0},
                              {0, 0, 101'000},
                              {40'000, 40'000, 40'000}})
    EXPECT_TRUE(model.refusal({Integers{exceeds}.value}, NICOLO_OUT_OF_MEMORY)
                    .ends_with("its limit is 100000"));
}

TEST(Trim, GivesBackAllButTheContextAndItsOutputs) {
  HandModel model({x}, 1, take, 2);
  int64_t fresh = model.memory.bytes;
  Integers sizes{{1 << 20, 1 << 20, 1 << 20}};
  for (int round = 0; round < 2; ++round) {
    std::vector<Output> kept = model.run({sizes.value});
    nicolo_rt_trim(model.context);
    EXPECT_LT(model.memory.bytes - fresh, 2 << 20);
    EXPECT_EQ(kept[0]->shape[0], 1 << 20);
    kept.clear();
    nicolo_rt_trim(model.context);
    EXPECT_EQ(model.memory.bytes, fresh);
  }
}

TEST(Scratch, StartsWithZeroInEachLaunchAndThenKeepsItsState) {
  // Each call notes how many tasks its thread has run before it.
  auto main = [](Context *context, Value *const *inputs, Value **outputs) {
    const int64_t tasks = 1000;
    outputs[0] = nicolo_rt_tensor(context, NICOLO_INT64, 1, &tasks);
    const int64_t args[] = {intptr_t(outputs[0]->data)};
    Kernel kernel = [](const int64_t *args, int64_t begin, int64_t end, void *scratch) {
      for (; begin < end; ++begin)
        reinterpret_cast<int64_t *>(args[0])[begin] = (*static_cast<int64_t *>(scratch))++;
    };
    nicolo_rt_launch(context, kernel, args, tasks, first(inputs[0]), 8);
  };
  HandModel model({x}, 1, main, 3);
  for (int64_t nanoseconds : {0, 1'000'000, 1'000'000, 0, 0}) {
    std::vector<int64_t> seen = integersOf(*model.run({Integers{{nanoseconds}}.value})[0]);
    EXPECT_LT(std::ranges::max(seen), 1000);
    EXPECT_GE(std::ranges::count(seen, 0), 1);
    EXPECT_LE(std::ranges::count(seen, 0), 3);
  }
}

TEST(Options, OfAnOlderHeaderAreRead) {
  HandModel model({x}, 1, identity);
  const nicolo_buffer unseen{&model, 0};
  nicolo_run_options options{.size = offsetof(nicolo_run_options, buffers), .buffers = &unseen};
  EXPECT_EQ(model.run({Integers{{1}}.value}, &options).size(), 1);
  options.size = 0;
  EXPECT_TRUE(model.run({Integers{{1}}.value}, &options).empty());
}

} // namespace
} // namespace nicolo::rt
