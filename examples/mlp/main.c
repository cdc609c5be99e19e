/* Runs y = relu(x w + b), which model.json describes. */

#include "model.h"

#include <stdio.h>

int main(void) {
  static char workspace[MODEL_WORKSPACE_SIZE(1)];
  const float x[MODEL_X_COUNT] = {1, 2};
  float y[MODEL_Y_COUNT];

  int32_t status = model_run(x, y, workspace, NULL);
  if (status != GCOMP_OK) {
    fprintf(stderr, "%s\n", model_error(status));
    return 1;
  }
  printf("y = [%g, %g, %g]\n", y[0], y[1], y[2]);
  return 0;
}
