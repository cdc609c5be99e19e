/* Reads four measurements per flower, of which any may be "nan", and prints its
   species and the probability of that. */
#include "iris.h"

#include <stdio.h>

int main(void) {
  static char workspace[IRIS_WORKSPACE_SIZE(1)];
  static const char *const species[] = IRIS_OUTPUT_LABEL_LABELS;
  float x[IRIS_X_COUNT], chances[IRIS_OUTPUT_PROBABILITY_COUNT];
  int64_t label;

  while (scanf("%f %f %f %f", &x[0], &x[1], &x[2], &x[3]) == IRIS_X_COUNT) {
    int32_t status = iris_run(x, &label, chances, workspace, NULL);
    if (status != GCOMP_OK) {
      fprintf(stderr, "%s\n", iris_error(status));
      return 1;
    }
    printf("%s %.2f\n", species[label], chances[label]);
  }
  return 0;
}
