/* gcomp_pool.h as a shared library, for the Python package. */

#include "gcomp_pool.h"

/* A context with a pool of its own, or null. */
gcomp_context *gcomp_start_threads(int32_t threads) {
  gcomp_context *context = malloc(sizeof *context);
  gcomp_pool *pool = context ? gcomp_pool_create(threads) : NULL;
  if (!pool) {
    free(context);
    return NULL;
  }
  *context = gcomp_pool_context(pool);
  return context;
}

void gcomp_stop_threads(gcomp_context *context) {
  gcomp_pool_destroy(context->pool);
  free(context);
}
