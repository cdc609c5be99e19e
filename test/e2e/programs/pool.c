/* Exercises gcomp_pool.h with tasks that ThreadSanitizer can see into. */

#define _POSIX_C_SOURCE 200809L

#include "check.h"
#include "gcomp_pool.h"

#include <time.h>

enum { MAX_THREADS = 16, ROUNDS = 2000 };

static void nap(long milliseconds) {
  struct timespec time = {0, milliseconds * 1000000};
  nanosleep(&time, NULL);
}

static void add_one(void *counts, int32_t index) { ++((int *)counts)[index]; }

/* Ends only if all the tasks run at once, each on its own thread. */
static void meet(void *barrier, int32_t index) {
  pthread_barrier_wait((pthread_barrier_t *)barrier);
  /* Long enough for the caller to fall asleep. */
  if (index == 1)
    nap(20);
}

static void *count_rounds(void *pool) {
  gcomp_context context = gcomp_pool_context((gcomp_pool *)pool);
  int counts[MAX_THREADS] = {0}, expected[MAX_THREADS] = {0};
  for (int round = 0; round < ROUNDS; ++round) {
    int32_t count = round % (context.threads + 1);
    context.parallel(context.pool, add_one, counts, count);
    for (int i = 0; i < MAX_THREADS; ++i)
      CHECK(counts[i] == (expected[i] += i < count));
  }
  return NULL;
}

int main(void) {
  for (int32_t threads = 1; threads <= MAX_THREADS; threads *= 2) {
    gcomp_pool *pool = gcomp_pool_create(threads);
    gcomp_context context = gcomp_pool_context(pool);
    CHECK(pool && context.threads == threads);
    count_rounds(pool);

    /* Two callers share the pool. */
    pthread_t other;
    CHECK(pthread_create(&other, NULL, count_rounds, pool) == 0);
    count_rounds(pool);
    pthread_join(other, NULL);

    /* Idle workers come to use no time, and wake up again. */
    clock_t used = CLOCKS_PER_SEC;
    for (int tries = 0; tries < 100 && used > CLOCKS_PER_SEC / 2000; ++tries) {
      clock_t start = clock();
      nap(20);
      used = clock() - start;
    }
    CHECK(used <= CLOCKS_PER_SEC / 2000);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, (unsigned)threads);
    context.parallel(context.pool, meet, &barrier, threads);
    pthread_barrier_destroy(&barrier);
    gcomp_pool_destroy(pool);
  }
  gcomp_pool_destroy(gcomp_pool_create(0));
  gcomp_pool_destroy(NULL);
  CHECK(gcomp_pool_context(NULL).parallel == NULL);
  return 0;
}
