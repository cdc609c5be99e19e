/* Calls the layers of test_threads.py from several threads at once, each on a
 * small stack, all sharing a pool of argv[1] threads. Prints the CPU time. */

#include "check.h"
#include "gcomp_pool.h"
#include "model.h"

#include <string.h>
#include <time.h>

enum { CALLERS = 2, CALLS = 40, STACK_BYTES = 64 << 10 };

static float x[MODEL_X_COUNT], expected[MODEL_Y_COUNT];

static void *call(void *pool) {
  gcomp_context context = gcomp_pool_context(pool);
  void *workspace = malloc(model_workspace_size(context.threads));
  float *y = malloc(sizeof expected);
  for (int i = 0; i < CALLS; ++i) {
    memset(y, 0xff, sizeof expected);
    CHECK(model_run(x, y, workspace, &context) == GCOMP_OK);
    CHECK(memcmp(y, expected, sizeof expected) == 0);
  }
  return NULL;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  for (int i = 0; i < MODEL_X_COUNT; ++i)
    x[i] = (float)(i % 19 - 9) / 9;
  CHECK(model_run(x, expected, malloc(MODEL_WORKSPACE_SIZE(1)), NULL) == 0);

  gcomp_pool *pool = gcomp_pool_create(atoi(argv[1]));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  pthread_t callers[CALLERS];
  clock_t start = clock();
  for (int i = 0; i < CALLERS; ++i)
    CHECK(pthread_create(&callers[i], &attributes, call, pool) == 0);
  for (int i = 0; i < CALLERS; ++i)
    pthread_join(callers[i], NULL);
  printf("%f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
  gcomp_pool_destroy(pool);
  return 0;
}
