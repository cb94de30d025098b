// A thread pool for launches of a few microseconds.
//
// A launch's tasks are cut into one contiguous share for each thread, and each share into a few
// units. A thread works through its own share from the front, so it meets the same data launch
// after launch, and then takes from the back of the others. The caller waits for units and never
// for threads, so a worker that is asleep, descheduled or gone costs nothing but its help.
#include "Pool.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <ctime>
#include <linux/futex.h>
#include <new>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace nicolo::rt {
namespace {

constexpr int maxThreads = 256;
constexpr int maxUnits = 16;
constexpr int64_t spinNanoseconds = 500'000;
/// Two cache lines, which x86 fetches together.
constexpr size_t apart = 128;

/// Announces a launch. It holds all that a claim depends on, so a late worker can at worst fail to
/// claim; only one that has claimed reads the job, which cannot change until its units are done.
struct alignas(8) Ticket {
  uint64_t launch : 47;
  uint64_t spins : 1;
  uint64_t lastThread : 8;
  uint64_t units : 8; // in each share
};

/// The units taken from each end of a share. In a later launch it counts as untouched, which saves
/// the caller from writing to every thread's cache line.
struct alignas(8) Claims {
  uint64_t launch : 48;
  uint64_t front : 8;
  uint64_t back : 8;
};

int64_t now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

/// Spins for some microseconds, and says whether `ready` came true.
template <typename Ready> bool spin(Ready ready) {
  for (int i = 0; i < 512; ++i) {
    if (ready())
      return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    asm volatile("isb");
#endif
  }
  return false;
}

class Pool {
public:
  void parallelFor(int threads, int64_t tasks, nicolo_work work, void *argument, bool spins) {
    threads = static_cast<int>(std::min<int64_t>({threads, maxThreads, tasks}));
    if (threads <= 1 || busy.exchange(true, std::memory_order_acquire)) {
      if (tasks > 0)
        work(argument, 0, tasks, 0);
      return;
    }
    if (started < threads - 1)
      start(threads - 1);

    uint64_t units = std::min<int64_t>((tasks - 1) / threads + 1, maxUnits);
    Ticket next{++launches, spins, static_cast<uint64_t>(threads - 1), units};
    job = {work, argument, tasks};
    ticket.store(next);
    wakeChildren(0, next);

    awaited += threads * units;
    for (int share = 0; share < threads; ++share)
      awaited -= drain(next, share, 0);
    auto done = [&] { return finished.load() == awaited; };
    while (spins && !spin(done))
      sched_yield();
    while (!done())
      sleepUnless(0, done);
    busy.store(false, std::memory_order_release);
  }

  /// Ends the workers, and leaves the pool busy so that later launches run inline.
  void stop() {
    if (busy.exchange(true, std::memory_order_acquire))
      return; // the process is exiting in the middle of a launch
    stopping.store(true);
    for (int i = 1; i <= started; ++i)
      wake(i);
    for (int i = 1; i <= started; ++i)
      pthread_join(workers[i].thread, nullptr);
  }

private:
  struct Job {
    nicolo_work work = nullptr;
    void *argument = nullptr;
    int64_t tasks = 0;
  };

  struct alignas(apart) Worker {
    std::atomic<Claims> claims;
    Pool *pool = nullptr;
    pthread_t thread = 0;
  };

  void start(int count) {
    // Signals are for the host's own threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (; started < count; ++started) {
      Worker &worker = workers[started + 1];
      worker.pool = this;
      if (pthread_create(&worker.thread, nullptr, serve, &worker) != 0)
        break;
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  static void *serve(void *argument) {
    auto *worker = static_cast<Worker *>(argument);
    Pool &pool = *worker->pool;
    int self = static_cast<int>(worker - pool.workers);
    for (Ticket ticket{}; pool.await(self, ticket);) {
      pool.wakeChildren(self, ticket);
      int threads = static_cast<int>(ticket.lastThread) + 1;
      for (int i = 0; i < threads; ++i)
        if (uint64_t units = pool.drain(ticket, (self + i) % threads, self))
          pool.finished.fetch_add(units);
      pool.wake(0);
    }
    return nullptr;
  }

  /// Waits for a launch after `last` that wants this worker. False if the pool stops first.
  bool await(int self, Ticket &last) {
    uint64_t seen = last.launch;
    auto ready = [&] {
      last = ticket.load();
      return (last.launch != seen && self <= static_cast<int>(last.lastThread)) || stopping.load();
    };
    bool spins = last.spins;
    for (int64_t since = 0; !(spins ? spin(ready) : ready());) {
      if (since == 0)
        since = now();
      if (spins && now() - since < spinNanoseconds) {
        sched_yield(); // the caller may be waiting for this very CPU
        continue;
      }
      sleepUnless(self, ready);
      since = 0;
    }
    return !stopping.load();
  }

  template <typename Ready> void sleepUnless(int self, Ready ready) {
    asleep[self].store(1);
    if (!ready())
      syscall(SYS_futex, &asleep[self], FUTEX_WAIT_PRIVATE, 1, nullptr);
    asleep[self].store(0);
  }

  /// Threads wake one another as a tree, so the caller makes at most two system calls.
  void wakeChildren(int parent, Ticket current) {
    int last = std::min(2 * parent + 2, static_cast<int>(current.lastThread));
    for (int child = 2 * parent + 1; child <= last; ++child)
      wake(child);
  }

  void wake(int worker) {
    if (asleep[worker].load() && asleep[worker].exchange(0))
      syscall(SYS_futex, &asleep[worker], FUTEX_WAKE_PRIVATE, 1);
  }

  /// Takes and runs half of what is left of a share until nothing is. Returns the units it ran.
  uint64_t drain(Ticket current, int share, int self) {
    std::atomic<Claims> &claims = workers[share].claims;
    uint64_t ran = 0;
    Claims old = claims.load(std::memory_order_relaxed);
    while (old.launch <= current.launch) {
      Claims next = old.launch == current.launch ? old : Claims{current.launch, 0, 0};
      uint64_t count = (current.units - next.front - next.back + 1) / 2;
      if (count == 0)
        break;
      uint64_t first = share == self ? next.front : current.units - next.back - count;
      if (share == self)
        next.front += count;
      else
        next.back += count;
      if (!claims.compare_exchange_weak(old, next, std::memory_order_relaxed))
        continue;
      run(current, int64_t(share * uint64_t{current.units} + first), int64_t(count), self);
      ran += count;
      old = claims.load(std::memory_order_relaxed);
    }
    return ran;
  }

  void run(Ticket current, int64_t firstUnit, int64_t count, int self) const {
    int64_t units = int64_t(current.lastThread + 1) * int64_t(current.units);
    int64_t whole = job.tasks / units;
    int64_t rest = job.tasks % units;
    auto taskAt = [&](int64_t unit) { return whole * unit + rest * unit / units; };
    int64_t begin = taskAt(firstUnit);
    int64_t end = taskAt(firstUnit + count);
    if (begin < end)
      job.work(job.argument, begin, end, self);
  }

  // Used by the caller alone.
  alignas(apart) std::atomic<bool> busy = false;
  int started = 0;
  uint64_t launches = 0;
  uint64_t awaited = 0; // what `finished` will be when the launch is done

  // What the workers spin on.
  alignas(apart) std::atomic<Ticket> ticket;
  std::atomic<bool> stopping = false;
  Job job;

  alignas(apart) std::atomic<uint64_t> finished = 0; // units that workers ran, ever
  alignas(apart) std::atomic<uint32_t> asleep[maxThreads];
  Worker workers[maxThreads]; // the caller is the first
};

// Threads belong to the process, so their pool does too.
constinit Pool pool;

[[gnu::constructor]] void resetPoolOnFork() {
  pthread_atfork(nullptr, nullptr, [] { new (&pool) Pool(); });
}

[[gnu::destructor]] void stopPool() { pool.stop(); }

template <bool Spins>
void parallelFor(void *self, int32_t threads, int64_t tasks, nicolo_work work, void *argument) {
  static_cast<Pool *>(self)->parallelFor(threads, tasks, work, argument, Spins);
}

} // namespace

nicolo_pool sharedPool(bool spins) {
  return {&pool, spins ? parallelFor<true> : parallelFor<false>};
}

} // namespace nicolo::rt
