/* The most that a core can do: independent multiply-adds on registers, and
 * reading memory. */

#include <stdint.h>

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif
#define CHAINS 12
#define STEPS 100000

typedef float Vector __attribute__((vector_size(4 * LANES)));

volatile float seed = 0.5F;

/* Gives the number of floating-point operations in one call. */
int64_t limit_repeat(int32_t calls) {
  Vector factor = (Vector){0} + seed;
  Vector sums[CHAINS];
  for (int i = 0; i < CHAINS; ++i)
    sums[i] = factor + (float)i;
  for (int64_t step = 0; step < (int64_t)calls * STEPS; ++step) {
#pragma GCC unroll 12
    for (int i = 0; i < CHAINS; ++i)
      sums[i] = sums[i] * factor + factor;
  }
  for (int i = 1; i < CHAINS; ++i)
    sums[0] += sums[i];
  seed = sums[0][0] > 0 ? 0.5F : 0.25F;
  return (int64_t)2 * LANES * CHAINS * STEPS;
}

/* Several streams at once keep more reads in flight than one. */
void limit_read(int32_t calls, const char *data, int64_t bytes) {
  enum { STREAMS = 4, LINE = 64 };
  const volatile char *start = data;
  int64_t length = bytes / STREAMS;
  for (int32_t call = 0; call < calls; ++call)
    for (int64_t at = 0; at < length; at += LINE)
      for (int stream = 0; stream < STREAMS; ++stream)
        (void)start[(stream * length) + at];
}
