/* Runs the model on two threads, from standard input to standard output. */

#include "gcomp_pool.h"
#include "model.h"

#include <stdio.h>

static char workspace[MODEL_WORKSPACE_SIZE(2)];

int main(void) {
  float x[MODEL_X_COUNT], y[MODEL_Y_COUNT];
  gcomp_context context = gcomp_pool_context(gcomp_pool_create(2));
  return fread(x, sizeof x, 1, stdin) != 1 ||
         model_run(x, y, workspace, &context) != GCOMP_OK ||
         fwrite(y, sizeof y, 1, stdout) != 1;
}
