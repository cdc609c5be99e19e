/* Runs a model on the pool, with nothing of the C library but what the pool
 * takes. The exit status is the line that failed. It is also C++. */

#include "gcomp_pool.h"
#include "model.h"

#define CHECK(condition)                                                       \
  if (!(condition))                                                            \
  return __LINE__

enum { THREADS = 3 };

static float x[MODEL_X_COUNT], alone[MODEL_Y_COUNT], together[MODEL_Y_COUNT];
static char workspace[MODEL_WORKSPACE_SIZE(THREADS)];
static int32_t launches;

/* Ends only if all the tasks run at once, each on its own thread. */
static void meet(void *absent, int32_t index) {
  (void)index;
  gcomp_pool_subtract((int32_t *)absent, 1);
  while (gcomp_pool_load((int32_t *)absent) > 0)
    gcomp_pool_yield();
}

static void launch(void *pool, gcomp_task task, void *arg, int32_t count) {
  ++launches;
  gcomp_pool_parallel(pool, task, arg, count);
}

int main(void) {
  gcomp_pool *pool = gcomp_pool_create(THREADS);
  gcomp_context context = gcomp_pool_context(pool);
  int32_t absent = THREADS;
  CHECK(pool && context.threads == THREADS);
  CHECK(model_workspace_size(THREADS) == sizeof workspace);
  CHECK(sizeof MODEL_WORKSPACE_SIZE(1) == sizeof(size_t));

  for (int i = 1; i < THREADS; ++i)
    while (!gcomp_pool_load(&pool->slots[i].asleep))
      gcomp_pool_yield();
  context.parallel(pool, meet, &absent, THREADS);

  for (int i = 0; i < MODEL_X_COUNT; ++i)
    x[i] = (float)(i % 19 - 9);
  context.parallel = launch;
  CHECK(model_run(x, alone, workspace, NULL) == GCOMP_OK);
  CHECK(model_run(x, together, workspace, &context) == GCOMP_OK);
  CHECK(launches > 0);
  /* The weights are twice the identity. */
  for (int i = 0; i < MODEL_Y_COUNT; ++i)
    CHECK(alone[i] == 2 * x[i] && together[i] == alone[i]);
  gcomp_pool_destroy(pool);
  return 0;
}
