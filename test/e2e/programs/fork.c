/* Uses and destroys a pool in forked children. */

#define _POSIX_C_SOURCE 200809L

#include "check.h"
#include "gcomp_pool.h"

#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 3, PATIENCE_SECONDS = 100 };

static void add_one(void *counts, int32_t index) { ++((int *)counts)[index]; }

static void use(gcomp_pool *pool) {
  gcomp_context context = gcomp_pool_context(pool);
  int counts[THREADS] = {0};
  for (int round = 1; round <= 3; ++round) {
    context.parallel(context.pool, add_one, counts, THREADS);
    for (int i = 0; i < THREADS; ++i)
      CHECK(counts[i] == round);
  }
}

static void check_child(gcomp_pool *pool) {
  pid_t child = fork();
  if (child == 0) {
    alarm(PATIENCE_SECONDS);
    use(pool);
    gcomp_pool_destroy(pool);
    pool = gcomp_pool_create(THREADS);
    use(pool);
    gcomp_pool_destroy(pool);
    _exit(0);
  }
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int main(void) {
  gcomp_pool *pool = gcomp_pool_create(THREADS);
  use(pool);
  check_child(pool);

  for (int i = 1; i < THREADS; ++i)
    while (!gcomp_pool_load(&pool->slots[i].asleep))
      sched_yield();
  check_child(pool);

  /* As if a worker were just falling asleep. */
  pthread_mutex_lock(&pool->mutex);
  check_child(pool);
  pthread_mutex_unlock(&pool->mutex);

  use(pool);
  gcomp_pool_destroy(pool);
  return 0;
}
