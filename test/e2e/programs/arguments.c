/* Wrong and unusual arguments, for the model in test_c_interface.py. */

#include "check.h"
#include "model.h"

#include <string.h>

static char workspace[MODEL_WORKSPACE_SIZE(4) + 64];

int main(void) {
  const float x[MODEL_X_COUNT] = {1, 2, 3};
  float y[MODEL_Y_COUNT] = {7, 7, 7};
  void *buffers[] = {(void *)x, NULL, y};
  gcomp_context context = {0};

  CHECK(sizeof context == 112);
  CHECK(model_supported() == 1);
  for (int32_t threads = -1; threads < 5; ++threads)
    CHECK(model_workspace_size(threads) == MODEL_WORKSPACE_SIZE(threads));
  CHECK(model_workspace_size(0) == model_workspace_size(1));

  CHECK(model_run(NULL, NULL, y, workspace, NULL) == GCOMP_ERROR_ARGUMENT);
  CHECK(model_run(x, NULL, NULL, workspace, NULL) == GCOMP_ERROR_ARGUMENT);
  CHECK(model_run(x, NULL, y, NULL, NULL) == GCOMP_ERROR_ARGUMENT);
  CHECK(model_call(0, NULL, workspace, NULL) == GCOMP_ERROR_ARGUMENT);
  CHECK(model_call(1, buffers, workspace, NULL) == GCOMP_ERROR_ARGUMENT);
  CHECK(model_call(-1, buffers, workspace, NULL) == GCOMP_ERROR_ARGUMENT);
  context.denormals = 3;
  CHECK(model_run(x, NULL, y, workspace, &context) == GCOMP_ERROR_ARGUMENT);
  CHECK(y[0] == 7 && y[1] == 7 && y[2] == 7);

  /* The empty tensor may be null, and threads without a pool are one. */
  context.denormals = 0;
  context.threads = 4;
  for (int offset = 0; offset < 64; ++offset) {
    y[2] = 0;
    CHECK(model_call(0, buffers, workspace + offset, &context) == GCOMP_OK);
    CHECK(y[2] == 9);
  }

  const float negative[MODEL_X_COUNT] = {1, -2, 3};
  CHECK(model_run(negative, NULL, y, workspace, NULL) == GCOMP_ERROR_ASSERT);
  CHECK(strstr(model_error(GCOMP_ERROR_ASSERT), "x is \"negative\""));
  CHECK(strstr(model_error(GCOMP_ERROR_CPU), "CPU"));
  CHECK(strstr(model_error(GCOMP_ERROR_INDEX), "index"));
  CHECK(strstr(model_error(GCOMP_ERROR_DIVIDE), "division"));
  CHECK(strstr(model_error(GCOMP_ERROR_ASSERT + 1), "unknown"));
  return 0;
}
