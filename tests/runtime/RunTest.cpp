// A run's memory, launches and errors.
#include "HandModel.h"

#include <algorithm>
#include <cfenv>
#include <cstring>
#include <numeric>
#include <thread>
#include <utility>

namespace nicolo::rt {
namespace {

constexpr int64_t longLaunch = 1'000'000;

/// Fills nested pushes that outgrow any first chunk, and gives as many elements as the input says.
void useMemory(Context *context, Value *const *inputs, Value **outputs) {
  int64_t count = first(inputs[0]);
  outputs[0] = nicolo_rt_tensor(context, NICOLO_INT64, 1, &count);
  std::ranges::fill(outputs[0]->elements<int64_t>(), count);
  nicolo_rt_release(context, scalar(context, 0));
  for (int round = 0; round < 2; ++round) {
    char *blocks[4];
    for (int i = 0; i < 4; ++i) {
      blocks[i] = static_cast<char *>(nicolo_rt_push(context, (count + 1) << i));
      EXPECT_EQ(reinterpret_cast<uintptr_t>(blocks[i]) % 64, 0);
      std::memset(blocks[i], i, (count + 1) << i);
    }
    nicolo_rt_pop(context, blocks[2]);
    std::memset(nicolo_rt_push(context, count), 9, count);
    EXPECT_EQ(blocks[0][count] + blocks[1][count], 1);
    nicolo_rt_pop(context, blocks[0]);
  }
}

TEST(Memory, AWarmRunAllocatesNothing) {
  HandModel model({{"n", &anyTensor, 0}}, 1, useMemory);
  auto run = [&] { return model.run({Integers{{100000}}.value}).size(); };
  ASSERT_EQ(run() + run(), 2);
  int64_t calls = model.memory.calls;
  ASSERT_EQ(run() + run(), 2);
  EXPECT_EQ(model.memory.calls, calls);
}

TEST(Memory, StaysFlatAsShapesDrift) {
  HandModel model({{"n", &anyTensor, 0}}, 1, useMemory);
  constexpr int64_t most = 1'000'000;
  for (int64_t count = 1000; count < most; count += count / 16)
    ASSERT_EQ(model.run({Integers{{count}}.value}).size(), 1);
  EXPECT_LT(model.memory.bytes, 3 * most * (8 + 15));
}

TEST(Memory, AnIdleContextKeepsFewReleasedOutputs) {
  HandModel model({{"n", &anyTensor, 0}}, 1, useMemory);
  std::vector<std::vector<Output>> held(100);
  for (auto &outputs : held)
    outputs = model.run({Integers{{50000}}.value});
  int64_t before = model.memory.bytes;
  held.clear();
  EXPECT_LT(model.memory.bytes, before / 5);
}

TEST(Memory, OutputsOutliveTheContextOnAnyThread) {
  for (int round = 0; round < 50; ++round) {
    HandModel model({{"n", &anyTensor, 0}}, 1, useMemory);
    std::vector<std::jthread> users;
    for (int64_t count : {3, 20000, 5, 7})
      users.emplace_back([count, outputs = model.run({Integers{{count}}.value})] {
        EXPECT_EQ(integersOf(*outputs[0]), std::vector(count, count));
      });
    nicolo_rt_destroy(std::exchange(model.context, nullptr));
  }
}

TEST(Memory, EachFailedAllocationLeavesTheContextUsable) {
  int64_t failures = 0;
  for (bool failed = true; failed; failures += failed) {
    HandModel model({{"n", &anyTensor, 0}}, 1, useMemory);
    model.memory.failingCall = model.memory.calls + failures;
    failed = model.run({Integers{{100000}}.value}).empty();
    EXPECT_EQ(model.error.status, failed ? NICOLO_OUT_OF_MEMORY : NICOLO_OK);
    model.memory.failingCall = -1;
    EXPECT_EQ(model.run({Integers{{100000}}.value}).size(), 1);
  }
  EXPECT_GE(failures, 5);
}

TEST(Memory, RefusesImpossibleSizes) {
  HandModel tensor({{"n", &anyTensor, 0}}, 1, useMemory);
  EXPECT_EQ(tensor.refusal({Integers{{-2}}.value}, NICOLO_CHECK_FAILED),
            "a dimension is negative: int64[-2]");
  EXPECT_EQ(tensor.refusal({Integers{{int64_t{1} << 61}}.value}, NICOLO_OUT_OF_MEMORY),
            "out of memory: cannot allocate int64[2305843009213693952]");
  HandModel push({{"n", &anyTensor, 0}}, 1, [](Context *context, Value *const *inputs, Value **) {
    nicolo_rt_push(context, first(inputs[0]));
  });
  for (int64_t bytes : {int64_t{-1}, INT64_MAX})
    push.refusal({Integers{{bytes}}.value}, NICOLO_OUT_OF_MEMORY);
}

TEST(Errors, NameTheNodeAsPlainText) {
  HandModel model({}, 1, [](Context *context, Value *const *, Value **) {
    const int64_t values[] = {3, -4};
    nicolo_rt_fail(context, "node '{}%s': ", "{} is not {}", values);
  });
  EXPECT_EQ(model.refusal({}, NICOLO_CHECK_FAILED), "node '{}%s': 3 is not -4");
  EXPECT_EQ(model.refusal({{}}, NICOLO_INVALID_ARGUMENT), "expected 0 inputs, got 1");
}

TEST(Errors, ALongNameLeavesRoomForTheReason) {
  HandModel model({}, 1, [](Context *context, Value *const *, Value **) {
    static const std::string name(5000, 'n');
    nicolo_rt_fail(context, name.c_str(), "reason", nullptr);
  });
  EXPECT_TRUE(model.refusal({}, NICOLO_CHECK_FAILED).ends_with("nreason"));
}

TEST(Errors, AContextServesOneRunAtATime) {
  HandModel model({}, 1, [](Context *context, Value *const *, Value **outputs) {
    nicolo_value *inner = nullptr;
    auto *self = reinterpret_cast<nicolo_context *>(context);
    outputs[0] = scalar(context, nicolo_rt_run(self, nullptr, 0, &inner, 1, nullptr, nullptr));
  });
  EXPECT_EQ(integersOf(*model.run({})[0])[0], NICOLO_INVALID_ARGUMENT);
}

/// Copies its input through each thread's scratch, and reports negative elements.
void copyInParallel(Context *context, Value *const *inputs, Value **outputs) {
  outputs[0] = nicolo_rt_tensor(context, NICOLO_INT64, 1, inputs[0]->shape);
  const int64_t args[] = {intptr_t(context), intptr_t(inputs[0]->data), intptr_t(outputs[0]->data)};
  Kernel kernel = [](const int64_t *args, int64_t begin, int64_t end, void *scratch) {
    auto *kept = static_cast<volatile int64_t *>(scratch);
    for (int64_t i = begin; i < end; ++i) {
      *kept = reinterpret_cast<int64_t *>(args[1])[i];
      if (*kept < 0)
        nicolo_rt_report(reinterpret_cast<Context *>(args[0]), "node 'copy': ", "{} at {}", *kept,
                         i);
      reinterpret_cast<int64_t *>(args[2])[i] = *kept;
    }
  };
  nicolo_rt_launch(context, kernel, args, inputs[0]->shape[0], longLaunch, 8);
}

TEST(Launch, ReportsFromAnyThreadAndRecovers) {
  HandModel model({{"x", &anyTensor, 0}}, 1, copyInParallel, 3);
  Integers x{std::vector<int64_t>(100000)};
  std::iota(x.elements.begin(), x.elements.end(), 0);
  x.elements[77777] = -5;
  EXPECT_EQ(model.refusal({x.value}, NICOLO_CHECK_FAILED), "node 'copy': -5 at 77777");
  x.elements[77777] = 5;
  EXPECT_EQ(integersOf(*model.run({x.value})[0]), x.elements);
  EXPECT_EQ(model.run({Integers{}.value})[0]->shape[0], 0);
}

TEST(Launch, ALentPoolAdoptsTheCallersRounding) {
  Variant variant{[](Context *context, Value *const *, Value **) {
    Kernel kernel = [](const int64_t *, int64_t, int64_t, void *) {
      volatile float tiny = 1e-30F;
      EXPECT_GT(1 + tiny, 1);
    };
    nicolo_rt_launch(context, kernel, nullptr, 2, longLaunch, 0);
  }};
  Model model{{}, &variant};
  int launches = 0;
  auto parallelFor = [](void *self, int32_t, int64_t tasks, nicolo_work work, void *argument) {
    ++*static_cast<int *>(self);
    std::jthread([=] {
      std::fesetround(FE_TONEAREST);
      work(argument, 0, tasks, 1);
      volatile float tiny = 1e-30F;
      EXPECT_EQ(1 + tiny, 1);
    });
  };
  nicolo_context_options options{sizeof options, 2, {}, {&launches, parallelFor}};
  nicolo_context *context = nullptr;
  ASSERT_EQ(nicolo_rt_create(&model, &options, &context, nullptr), NICOLO_OK);
  std::fesetround(FE_UPWARD);
  EXPECT_EQ(nicolo_rt_run(context, nullptr, 0, nullptr, 0, nullptr, nullptr), NICOLO_OK);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(launches, 1);
  nicolo_rt_destroy(context);
}

TEST(Launch, AnotherThreadCancelsAnEndlessLoop) {
  HandModel model({}, 1, [](Context *context, Value *const *, Value **) {
    while (true)
      nicolo_rt_poll(context);
  });
  int32_t flag = 0;
  nicolo_run_options options{sizeof options, &flag};
  std::jthread canceller([&] { std::atomic_ref(flag).store(1); });
  EXPECT_TRUE(model.run({}, &options).empty());
  EXPECT_EQ(model.error.status, NICOLO_CANCELLED);
}

} // namespace
} // namespace nicolo::rt
