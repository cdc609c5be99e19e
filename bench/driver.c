/* Linked with a compiled model, so that a batch of calls costs Python one. */

#include "model.h"

#include <gcomp_pool.h>

gcomp_pool *bench_create_pool(int32_t threads) {
  return gcomp_pool_create(threads);
}

void bench_destroy_pool(gcomp_pool *pool) { gcomp_pool_destroy(pool); }

int32_t bench_repeat(int32_t calls, void *const *buffers, void *workspace,
                     gcomp_pool *pool) {
  gcomp_context context = gcomp_pool_context(pool);
  int32_t status = GCOMP_OK;
  for (int32_t i = 0; i < calls && status == GCOMP_OK; ++i)
    status = model_call(0, buffers, workspace, &context);
  return status;
}
