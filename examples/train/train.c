/* Fits sin(x) on [-3, 3], with a fresh batch of samples for each step. */

#include "step.h"

#include <math.h>
#include <stdio.h>

enum { BATCH = STEP_X_COUNT, HIDDEN = STEP_OLD_B1_COUNT };
enum { STEPS = 5000, REPORT = 500 };

/* From -1 to 1, and the same sequence on every platform. */
static float draw(void) {
  static uint32_t state = 1;
  state = state * 1664525U + 1013904223U;
  return (float)(state >> 8) / (1 << 23) - 1;
}

int main(void) {
  static char workspace[STEP_WORKSPACE_SIZE(1)];
  float w1[HIDDEN];
  float b1[HIDDEN];
  float w2[HIDDEN];
  for (int i = 0; i < HIDDEN; ++i) {
    w1[i] = draw();
    b1[i] = draw();
    w2[i] = 0.1F * draw();
  }

  const float rate = 0.03F;
  printf("%5s %9s\n", "step", "loss");
  for (int step = 0; step <= STEPS; ++step) {
    float x[BATCH];
    float target[BATCH];
    for (int i = 0; i < BATCH; ++i) {
      x[i] = 3 * draw();
      target[i] = sinf(x[i]);
    }
    float loss = 0;
    int32_t status =
        step_run(x, target, &rate, w1, b1, w2, &loss, workspace, NULL);
    if (status != GCOMP_OK) {
      fprintf(stderr, "train: %s\n", step_error(status));
      return 1;
    }
    if (step % REPORT == 0)
      printf("%5d %9.6f\n", step, loss);
  }
  return 0;
}
