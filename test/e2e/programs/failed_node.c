/* Prints the node that fails for a bad index at the position in the argument.
 */

#include "check.h"
#include "gcomp_pool.h"
#include "model.h"

static char workspace[MODEL_WORKSPACE_SIZE(3) + 1];
static int64_t ids[MODEL_IDS_COUNT];
static float table[MODEL_TABLE_COUNT], y[MODEL_Y_COUNT];

int main(int argc, char **argv) {
  CHECK(argc == 2);
  gcomp_pool *pool = gcomp_pool_create(3);
  gcomp_context context = gcomp_pool_context(pool);
  char *unaligned = workspace + 1;
  int32_t status = model_run(ids, table, y, unaligned, &context);
  CHECK(status == GCOMP_OK && !*model_failed_node(status, unaligned));

  ids[atoi(argv[1])] = MODEL_TABLE_DIM0;
  CHECK(model_run(ids, table, y, unaligned, NULL) == GCOMP_ERROR_INDEX);
  const char *node = model_failed_node(GCOMP_ERROR_INDEX, unaligned);
  CHECK(model_run(ids, table, y, unaligned, &context) == GCOMP_ERROR_INDEX);
  CHECK(model_failed_node(GCOMP_ERROR_INDEX, unaligned) == node);
  puts(node);

  CHECK(!*model_failed_node(GCOMP_ERROR_ASSERT, unaligned));
  CHECK(!*model_failed_node(GCOMP_ERROR_INDEX, NULL));
  unaligned[3] = 0x7f;
  CHECK(!*model_failed_node(GCOMP_ERROR_INDEX, unaligned));
  gcomp_pool_destroy(pool);
  return 0;
}
