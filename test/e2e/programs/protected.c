/* Calls a model through a pointer on AArch64. It does without the C library,
 * whose start-up code may have no landing pads. */

#include "model.h"

static char workspace[MODEL_WORKSPACE_SIZE(1)];

void _start(void) {
  __typeof__(model_run) *volatile run = model_run;
  float x[2] = {10, 20}, y[2];
  long wrong = run(x, y, workspace, NULL) != GCOMP_OK || y[1] != 33;
  register long status __asm__("x0") = wrong;
  register long exit_call __asm__("x8") = 93;
  __asm__ volatile("svc 0" : : "r"(status), "r"(exit_call));
}
