/* Uses a header of the first release beside one of today. FIRST and SECOND name
 * them. Both objects are compiled today, from released/control.json. */

#include FIRST
#include SECOND

#include "check.h"
#include "gcomp_pool.h"

#include <string.h>

typedef int32_t run_function(const float *, const int64_t *, const float *,
                             float *, float *, float *, int64_t *, void *,
                             const gcomp_context *);

/* gcomp_context as released, for a 64-bit machine. */
static void check_layout(void) {
  CHECK(offsetof(gcomp_context, threads) == 0);
  CHECK(offsetof(gcomp_context, parallel) == 8);
  CHECK(offsetof(gcomp_context, pool) == 16);
  CHECK(offsetof(gcomp_context, denormals) == 24);
  CHECK(offsetof(gcomp_context, trace) == 32);
  CHECK(offsetof(gcomp_context, user) == 40);
  CHECK(sizeof(gcomp_context) == 112);
  CHECK(GCOMP_OK == 0 && GCOMP_ERROR_CPU == 1 && GCOMP_ERROR_ARGUMENT == 2);
  CHECK(GCOMP_ERROR_INDEX == 3 && GCOMP_ERROR_DIVIDE == 4);
  CHECK(GCOMP_ERROR_ASSERT == 256);
}

static void check_model(run_function *run, size_t (*size)(int32_t),
                        const char *(*error)(int32_t)) {
  gcomp_pool *pool = gcomp_pool_create(2);
  gcomp_context context = gcomp_pool_context(pool);
  void *workspace = malloc(size(context.threads));
  float x[RELEASED_X_COUNT] = {1.5f, -2}, gain = 0.5f;
  float a[TODAY_CALL_COUNT], b[TODAY_IF_DIM0], c[RELEASED_FOR_COUNT];
  int64_t n = 3, last = 0;

  CHECK(run(x, &n, &gain, a, b, c, &last, workspace, &context) == GCOMP_OK);
  CHECK(a[0] == 2.25f && b[1] == -1 && c[0] == 2.6875f && last == 63);
  n = -1;
  int32_t status = run(x, &n, &gain, a, b, c, &last, workspace, NULL);
  CHECK(status == GCOMP_ERROR_ASSERT);
  CHECK(strcmp(error(status), "n is \"negative\"") == 0);
  context.denormals = 3;
  status = run(x, &n, &gain, a, b, c, &last, workspace, &context);
  CHECK(status == GCOMP_ERROR_ARGUMENT);
  free(workspace);
  gcomp_pool_destroy(pool);
}

int main(void) {
  check_layout();
  check_model(released_run, released_workspace_size, released_error);
  check_model(today_run, today_workspace_size, today_error);
  CHECK(released_supported() && today_supported());
  CHECK(strcmp(released_info(), today_info()) == 0);
  CHECK(released_call(1, NULL, NULL, NULL) == GCOMP_ERROR_ARGUMENT);
  CHECK(today_workspace_size(2) == TODAY_WORKSPACE_SIZE(2));
  return 0;
}
