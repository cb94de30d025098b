// What the system's start files and static libraries ask of a glibc later than 2.28.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <span>

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

// The C library's headers declare these names with other types, so they are given as labels.

/// False is always safe: the C++ library then counts references atomically.
bool isSingleThreaded asm("__libc_single_threaded") = false;

using Initialiser = void(int, char **, char **);
using Start = int(void *main, int, char **, Initialiser *, void *, void *, void *);
extern Initialiser *firstInitialiser asm("__init_array_start");
extern Initialiser *initialisersEnd asm("__init_array_end");
Start realStart asm("__real___libc_start_main"), start asm("__wrap___libc_start_main");

/// Before glibc 2.34, a program runs its own constructors.
int start(void *main, int count, char **arguments, Initialiser *, void *finish, void *finishLoader,
          void *stack) {
  auto initialise = [](int count, char **arguments, char **environment) {
    for (Initialiser *initialiser : std::span(&firstInitialiser, &initialisersEnd))
      initialiser(count, arguments, environment);
  };
  return realStart(main, count, arguments, initialise, finish, finishLoader, stack);
}

// On 64-bit Linux the kernel's `struct stat` is the C library's.
int pathStatus(const char *, void *) asm("stat");
int linkStatus(const char *, void *) asm("lstat");
int fileStatus(int, void *) asm("fstat");
[[gnu::alias("stat")]] int pathStatus64(const char *, void *) asm("stat64");
[[gnu::alias("lstat")]] int linkStatus64(const char *, void *) asm("lstat64");
[[gnu::alias("fstat")]] int fileStatus64(int, void *) asm("fstat64");
int makeNode(const char *, mode_t, dev_t) asm("mknod");

int pathStatus(const char *path, void *status) {
  return int(syscall(SYS_newfstatat, AT_FDCWD, path, status, 0));
}
int linkStatus(const char *path, void *status) {
  return int(syscall(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW));
}
int fileStatus(int file, void *status) { return int(syscall(SYS_fstat, file, status)); }
int makeNode(const char *path, mode_t mode, dev_t device) {
  return int(syscall(SYS_mknodat, AT_FDCWD, path, mode, device));
}

uint32_t randomWord() asm("arc4random");
uint32_t randomWord() {
  uint32_t word = 0;
  if (getentropy(&word, sizeof word) != 0)
    std::abort();
  return word;
}

std::array<unsigned, 10> narrowHeapFigures() asm("mallinfo");
std::array<size_t, 10> heapFigures() asm("mallinfo2");
std::array<size_t, 10> heapFigures() {
  std::array<size_t, 10> figures{};
  std::ranges::copy(narrowHeapFigures(), figures.begin());
  return figures;
}
