// Prints the rate of f32 multiply-adds that one core sustains, in operations a second.

#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
enum { kLanes = 16 };
#elif defined(__AVX__)
enum { kLanes = 8 };
#else
enum { kLanes = 4 };
#endif
enum { kChains = 12, kSteps = 10000000, kTrials = 7 };

typedef float Vector __attribute__((vector_size(kLanes * sizeof(float))));

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + ((double)time.tv_nsec * 1e-9);
}

static double trial(void) {
  volatile Vector opaque = {0};
  const Vector factor = opaque;
  Vector sums[kChains];
  for (int chain = 0; chain < kChains; ++chain)
    sums[chain] = opaque;
  const double start = now();
  for (int step = 0; step < kSteps; ++step)
#pragma GCC unroll 12
    for (int chain = 0; chain < kChains; ++chain)
      sums[chain] = (sums[chain] * factor) + factor;
  for (int chain = 0; chain < kChains; ++chain)
    opaque = sums[chain];
  return 2.0 * kLanes * kChains * kSteps / (now() - start);
}

int main(void) {
  double best = 0;
  for (int i = 0; i < kTrials; ++i) {
    const double rate = trial();
    best = rate > best ? rate : best;
  }
  printf("%.0f\n", best);
  return 0;
}
