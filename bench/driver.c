/* Linked with a compiled model, so that a batch of calls costs Python one. */

#include <gcomp_pool.h>

/* As in any model's header, so that this file is compiled once for all. */
int32_t model_call(int32_t entry, void *const *buffers, void *workspace,
                   const gcomp_context *context);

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
