/* Runs a model on OpenMP's threads, for a program that has them anyway. */

#include "model.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The whole adapter. Tasks never wait for each other, so it does not matter how
 * many threads OpenMP grants. */
static void parallel(void *pool, gcomp_task task, void *arg, int32_t count) {
  (void)pool;
#pragma omp parallel for num_threads(count) schedule(static, 1)
  for (int32_t i = 0; i < count; ++i)
    task(arg, i);
}

static float a[MODEL_A_COUNT], b[MODEL_B_COUNT];
static float serial[MODEL_Y_COUNT], threaded[MODEL_Y_COUNT];

int main(void) {
  for (int i = 0; i < MODEL_A_COUNT; ++i) {
    a[i] = (float)(i % 17 - 8) / 16;
    b[i] = (float)(i % 13 - 6) / 16;
  }

  gcomp_context context = {0};
  context.threads = omp_get_max_threads();
  context.parallel = parallel;
  void *workspace = malloc(model_workspace_size(context.threads));

  int32_t status = model_run(a, b, serial, workspace, NULL);
  if (status == GCOMP_OK)
    status = model_run(a, b, threaded, workspace, &context);
  free(workspace);
  if (status != GCOMP_OK) {
    fprintf(stderr, "%s\n", model_error(status));
    return 1;
  }

  int same = memcmp(serial, threaded, sizeof serial) == 0;
  printf("%d threads give %s bits as one\n", context.threads,
         same ? "the same" : "other");
  return !same;
}
