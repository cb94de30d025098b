// Decides how many threads a context uses by default.
#include "Pool.h"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sched.h>

namespace nicolo::rt {
namespace {

constexpr long unlimited = INT32_MAX;

/// The first line of a file that starts with `prefix`, without the prefix. Empty if there is none.
template <size_t N> char *readLine(const char *path, const char *prefix, char (&line)[N]) {
  size_t length = std::strlen(prefix);
  bool found = false;
  if (FILE *file = std::fopen(path, "re")) {
    while (!found && std::fgets(line, N, file))
      found = std::strncmp(line, prefix, length) == 0;
    std::fclose(file);
  }
  line[found ? std::strcspn(line, "\n") : 0] = 0;
  return found ? line + length : line;
}

/// Rounds down, since threads that outrun the quota are all stopped until the period ends.
long cpusIn(long quota, long period) {
  return quota > 0 && period > 0 ? std::max(quota / period, 1L) : unlimited;
}

long cgroup1Quota() {
  char line[64];
  long quota = std::strtol(readLine("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "", line), nullptr, 10);
  return cpusIn(
      quota, std::strtol(readLine("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "", line), nullptr, 10));
}

/// The least quota of this process's group and of those above it.
long cgroup2Quota() {
  char entry[PATH_MAX];
  char *group = readLine("/proc/self/cgroup", "0::", entry);
  long cpus = unlimited;
  while (true) {
    char path[PATH_MAX + 32];
    char line[64];
    std::snprintf(path, sizeof path, "/sys/fs/cgroup%s/cpu.max", group);
    char *period = nullptr;
    long quota = std::strtol(readLine(path, "", line), &period, 10);
    cpus = std::min(cpus, cpusIn(quota, std::strtol(period, nullptr, 10)));
    char *slash = std::strrchr(group, '/');
    if (!slash)
      return cpus;
    *slash = 0;
  }
}

long affinity() {
  cpu_set_t sets[8];
  return sched_getaffinity(0, sizeof sets, sets) == 0 ? CPU_COUNT_S(sizeof sets, sets) : 1;
}

} // namespace

int32_t defaultThreadCount() {
  const char *setting = std::getenv("NICOLO_NUM_THREADS");
  long count = setting ? std::strtol(setting, nullptr, 10) : 0;
  if (count <= 0)
    count = std::min({affinity(), cgroup1Quota(), cgroup2Quota()});
  return static_cast<int32_t>(std::min(count, unlimited));
}

} // namespace nicolo::rt
