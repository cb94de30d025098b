// The thread pool runs every task once, whatever its threads are doing.
#include "Pool.h"

#include <algorithm>
#include <atomic>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <thread>
#include <vector>

namespace nicolo::rt {
namespace {

template <typename Work>
void parallelFor(int threads, int64_t tasks, Work work, bool spins = true) {
  nicolo_pool pool = sharedPool(spins);
  auto call = [](void *self, int64_t begin, int64_t end, int32_t worker) {
    (*static_cast<Work *>(self))(begin, end, worker);
  };
  pool.parallel_for(pool.self, threads, tasks, call, &work);
}

bool coversOnce(int threads, int64_t tasks, bool spins = true) {
  std::vector<int> visits(tasks);
  std::vector<std::atomic<int>> inside(threads);
  std::atomic<bool> shared = false;
  parallelFor(
      threads, tasks,
      [&](int64_t begin, int64_t end, int worker) {
        if (inside.at(worker)++ != 0)
          shared = true;
        for (int64_t i = begin; i < end; ++i)
          ++visits.at(i);
        --inside[worker];
      },
      spins);
  return !shared && std::ranges::count(visits, 1) == tasks;
}

/// Returns only if `threads` threads are in the launch at once.
void meet(int threads) {
  std::atomic<int> arrived = 0;
  parallelFor(threads, threads, [&](int64_t, int64_t, int) {
    for (++arrived; arrived < threads;)
      std::this_thread::yield();
  });
  EXPECT_EQ(arrived, threads);
}

TEST(Pool, LosesNoWakeUpWhenItDoesNotSpin) {
  for (int launch = 0; launch < 10000; ++launch)
    ASSERT_TRUE(coversOnce(2 + launch % 5, launch % 2111, launch % 16 == 0)) << launch;
}

TEST(Pool, RunsEveryTaskOnce) {
  for (int launch = 0; launch < 30000; ++launch)
    ASSERT_TRUE(coversOnce(1 + launch % 7, launch % 211)) << launch;
}

TEST(Pool, CountsTasksWithoutOverflow) {
  std::atomic<int64_t> total = 0;
  parallelFor(3, INT64_MAX, [&](int64_t begin, int64_t end, int) { total += end - begin; });
  EXPECT_EQ(total, INT64_MAX);
}

TEST(Pool, ServesManyCallers) {
  std::vector<std::jthread> callers(4);
  for (std::jthread &caller : callers)
    caller = std::jthread([] {
      for (int launch = 0; launch < 3000; ++launch)
        ASSERT_TRUE(coversOnce(3, launch % 97));
    });
}

TEST(Pool, RunsANestedLaunchInline) {
  parallelFor(2, 2, [](int64_t, int64_t, int) { EXPECT_TRUE(coversOnce(2, 50)); });
}

TEST(Pool, WakesSleepingWorkers) {
  for (int threads : {2, 8, 3}) {
    meet(threads);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

TEST(Pool, StartsAgainAfterFork) {
  meet(3);
  std::fflush(nullptr);
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    meet(3);
    std::exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Pool, TakesItsSizeFromTheEnvironment) {
  setenv("NICOLO_NUM_THREADS", "13", 1);
  EXPECT_EQ(defaultThreadCount(), 13);
  unsetenv("NICOLO_NUM_THREADS");
  EXPECT_GE(defaultThreadCount(), 1);
  EXPECT_LE(defaultThreadCount(), std::thread::hardware_concurrency());
}

} // namespace
} // namespace nicolo::rt
