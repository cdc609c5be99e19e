/* Right and wrong sizes, for the model in test_c_sizes.py. */

#include "check.h"
#include "model.h"

#include <string.h>

static char workspace[MODEL_WORKSPACE_SIZE(1)];
static const float x[MODEL_X_COUNT] = {1, -2, 3, 4, -5, 6};
static float twice[MODEL_TWICE_COUNT];
static int64_t counted[MODEL_COUNTED_COUNT];

static int32_t run(model_sizes *sizes) {
  twice[0] = 7;
  return model_run(x, twice, counted, sizes, workspace, NULL);
}

static void checkRefused(int64_t rows, int64_t columns, const char *culprit) {
  model_sizes sizes = {rows, columns, 7, 7};
  CHECK(model_infer(&sizes) == GCOMP_ERROR_SIZE);
  CHECK(run(&sizes) == GCOMP_ERROR_SIZE);
  CHECK(twice[0] == 7 && sizes.twice_0 == 7 && sizes.counted_0 == 7);
  CHECK(strstr(model_failed_node(GCOMP_ERROR_SIZE, workspace), culprit));
}

int main(void) {
  CHECK(MODEL_X_DIM0 == 4 && MODEL_X_DIM1 == 5 && MODEL_TWICE_COUNT == 40);

  model_sizes sizes = {0};
  sizes.rows = 2;
  sizes.columns = 3;
  CHECK(model_infer(&sizes) == GCOMP_OK);
  CHECK(sizes.twice_0 == 4 && sizes.counted_0 == MODEL_COUNTED_DIM0);
  sizes.twice_0 = -1;
  CHECK(run(&sizes) == GCOMP_OK);
  CHECK(sizes.rows == 2 && sizes.twice_0 == 4 && sizes.counted_0 == 4);
  CHECK(twice[5] == 6 && twice[6] == 1 && twice[11] == 6 && twice[12] == 0);
  CHECK(counted[3] == 3 && counted[4] == 0);

  checkRefused(5, 3, "'rows', whose range is 0..4");
  checkRefused(-1, 3, "'rows'");
  checkRefused(2, 0, "'columns', whose range is 1..5");
  checkRefused(2, INT64_MIN, "'columns'");
  checkRefused(((int64_t)1 << 32) + 2, 3, "'rows'");
  CHECK(run(NULL) == GCOMP_ERROR_SIZE && twice[0] == 7);
  CHECK(model_infer(NULL) == GCOMP_ERROR_SIZE);
  CHECK(strstr(model_error(GCOMP_ERROR_SIZE), "size"));

  /* Only what is empty at these sizes may be null. */
  CHECK(model_run(NULL, twice, counted, &sizes, workspace, NULL) ==
        GCOMP_ERROR_ARGUMENT);
  CHECK(model_run(x, NULL, counted, &sizes, workspace, NULL) ==
        GCOMP_ERROR_ARGUMENT);
  sizes.rows = 0;
  CHECK(model_run(NULL, NULL, NULL, &sizes, workspace, NULL) ==
        GCOMP_ERROR_ARGUMENT);
  CHECK(model_run(NULL, NULL, counted, &sizes, workspace, NULL) == GCOMP_OK);
  CHECK(sizes.twice_0 == 0 && sizes.counted_0 == 0);

  /* Each entry has a struct of its own, or none. */
  model_sizes_row row = {5, 0};
  CHECK(model_infer_row(&row) == GCOMP_OK && row.counted_0 == 20);
  CHECK(model_run_row(x, twice, counted, &row, workspace, NULL) == GCOMP_OK);
  CHECK(row.counted_0 == 3 && twice[9] == -5);
  int64_t fields[] = {3, 1, 0, 0};
  CHECK(model_call_infer(MODEL_MAIN_ENTRY, fields) == GCOMP_OK);
  CHECK(fields[2] == 6);
  CHECK(model_call_infer(MODEL_NEGATE_ENTRY, NULL) == GCOMP_OK);
  CHECK(model_call_infer(3, fields) == GCOMP_ERROR_ARGUMENT);
  CHECK(model_run_negate(x, twice, workspace, NULL) == GCOMP_OK);
  CHECK(twice[0] == -1);
  return 0;
}
