/* Prints what the MLP's functions say on whatever CPU this runs on. */

#include "check.h"
#include "model.h"

int main(void) {
  static char workspace[MODEL_WORKSPACE_SIZE(1)];
  const float x[] = {1, 2};
  float y[] = {7, 7, 7};
  int32_t status = model_run(x, y, workspace, NULL);
  CHECK(model_info()[0] == '{');
  CHECK(model_error(status)[0] != 0);
  CHECK(model_workspace_size(1) == sizeof workspace);
  printf("supported %d, status %d, y %g\n", model_supported(), status, y[0]);
  return 0;
}
