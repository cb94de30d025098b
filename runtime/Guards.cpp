// Rehearses a launch between inaccessible pages.
#include "Guards.h"

#include "Context.h"

#include <bit>
#include <numeric>
#include <span>
#include <sys/mman.h>

namespace nicolo::rt {
namespace {

/// Whole pages on every machine, and wide enough to catch an access that is rows away.
constexpr size_t guardBytes = size_t{1} << 20;

struct Rehearsal {
  Context &context;
  Kernel kernel;
  std::span<const int64_t> args, sizes;
  int64_t tasks, scratchBytes;
  size_t results, destination;

  /// Returns a copy of the results, in the arena.
  std::span<const char> run(bool atEnd, int filler) const {
    auto *moved = static_cast<int64_t *>(nicolo_rt_push(&context, int64_t(args.size_bytes())));
    int64_t resultBytes = std::reduce(sizes.data(), sizes.data() + results);
    char *copy = static_cast<char *>(nicolo_rt_push(&context, resultBytes));
    if (scratchBytes < 0 || scratchBytes > maxBytes)
      context.failAllocation(scratchBytes);
    size_t total = alignUp(scratchBytes, guardBytes) + 2 * guardBytes;
    for (int64_t bytes : sizes)
      total += alignUp(bytes, guardBytes) + guardBytes;
    void *mapping = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
      context.failAllocation(int64_t(total));

    char *next = static_cast<char *>(mapping) + guardBytes;
    auto place = [&](size_t bytes, const void *content, int protection) {
      size_t room = alignUp(bytes, guardBytes);
      char *start = atEnd ? next + room - bytes : next;
      mprotect(next, room, PROT_READ | PROT_WRITE);
      content ? std::memcpy(start, content, bytes) : std::memset(start, filler, bytes);
      mprotect(next, room, protection);
      next += room + guardBytes;
      return start;
    };
    auto memoryOf = [&](size_t tensor) { return std::bit_cast<const void *>(args[1 + tensor]); };
    std::ranges::copy(args, moved);
    for (size_t n = 0; n < results; ++n)
      moved[1 + n] = std::bit_cast<int64_t>(
          place(sizes[n], n == 0 && destination ? memoryOf(0) : nullptr, PROT_READ | PROT_WRITE));
    for (size_t n = results; n < sizes.size(); ++n)
      moved[1 + n] = n == destination
                         ? moved[1]
                         : std::bit_cast<int64_t>(place(sizes[n], memoryOf(n), PROT_READ));
    char *scratch = place(scratchBytes, nullptr, PROT_READ | PROT_WRITE);
    std::fill_n(scratch, std::min<int64_t>(scratchBytes, 2 * sizeof(uint64_t)), 0);

    if (tasks > 0)
      kernel(moved, 0, tasks, scratch);
    char *end = copy;
    for (size_t n = 0; n < results; ++n)
      end = std::copy_n(std::bit_cast<const char *>(moved[1 + n]), sizes[n], end);
    munmap(mapping, total);
    return {copy, end};
  }
};

} // namespace

void nicolo_rt_rehearse(Context *context, Kernel kernel, const int64_t *args, int64_t tasks,
                        int64_t scratchBytes, int64_t count, int64_t tensors, int64_t results,
                        int64_t destination, const char *node) {
  std::span<const int64_t> sizes(args + count, tensors);
  Rehearsal rehearsal{*context, kernel,       {args, size_t(count)}, sizes,
                      tasks,    scratchBytes, size_t(results),       size_t(destination)};
  void *mark = nicolo_rt_push(context, 0);
  std::span first = rehearsal.run(false, 0xFF), second = rehearsal.run(true, 0x42);
  if (std::memcmp(first.data(), second.data(), first.size()) != 0)
    nicolo_rt_fail(context, node, "internal error: a result depends on unwritten memory", nullptr);
  nicolo_rt_pop(context, mark);
}

} // namespace nicolo::rt
