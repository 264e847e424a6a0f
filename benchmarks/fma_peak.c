/* The machine's float32 multiply-add peak, with its widest vectors: fma_peak THREADS */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

/* CHAINS independent sums hide the latency of a multiply-add, and fit in the registers. */
#if defined(__aarch64__)
enum { CHAINS = 24 };
#else
enum { CHAINS = 12 };
#endif
/* Many short trials, so that some fall where nothing else on a shared host disturbs them. */
enum { STEPS = 4000000, TRIALS = 100, MAX_THREADS = 1024 };

/* Volatile, so that the compiler can neither fold the sums nor drop them. */
static volatile float half = 0.5F;

#define DEFINE_SPIN(name, lanes, ...)                                           \
  __attribute__((__VA_ARGS__)) static void* name(void* unused) {                \
    typedef float vector __attribute__((vector_size(sizeof(float) * (lanes)))); \
    const vector zero = {0};                                                    \
    const vector factor = zero + half;                                          \
    vector sums[CHAINS];                                                        \
    for (int i = 0; i < CHAINS; ++i) sums[i] = zero + half;                     \
    for (int step = 0; step < STEPS; ++step) {                                  \
      for (int i = 0; i < CHAINS; ++i) sums[i] = sums[i] * factor + factor;     \
    }                                                                           \
    for (int i = 1; i < CHAINS; ++i) sums[0] += sums[i];                        \
    volatile vector result = sums[0];                                           \
    (void)result;                                                               \
    return unused;                                                              \
  }

DEFINE_SPIN(spin_4, 4, noinline)
#if defined(__x86_64__)
DEFINE_SPIN(spin_8, 8, target("avx2,fma"))
DEFINE_SPIN(spin_16, 16, target("avx512f"))
#endif

typedef struct Kernel {
  void* (*spin)(void*);
  int lanes;
} Kernel;

static Kernel widest_kernel(void) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return (Kernel){spin_16, 16};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return (Kernel){spin_8, 8};
#endif
  return (Kernel){spin_4, 4};
}

int main(int argc, char** argv) {
  const long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
  if (count < 1 || count > MAX_THREADS) {
    fprintf(stderr, "usage: fma_peak THREADS (1 to %d)\n", MAX_THREADS);
    return 2;
  }
  const Kernel widest = widest_kernel();
  double best = 0;
  for (int trial = 0; trial < TRIALS; ++trial) {
    pthread_t threads[MAX_THREADS];
    const double start = now();
    for (long i = 0; i < count; ++i) {
      if (pthread_create(&threads[i], NULL, widest.spin, NULL) != 0) {
        fprintf(stderr, "fma_peak: cannot start %ld threads\n", count);
        return 1;
      }
    }
    for (long i = 0; i < count; ++i) pthread_join(threads[i], NULL);
    const double gflops = 2e-9 * widest.lanes * CHAINS * STEPS * (double)count / (now() - start);
    if (gflops > best) best = gflops;
  }
  printf("{\"gflops\": %.1f, \"lanes\": %d}\n", best, widest.lanes);
  return 0;
}
