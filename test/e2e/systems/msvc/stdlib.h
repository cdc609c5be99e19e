/* What gcomp_pool.h takes from Microsoft's C library, which is not here. */

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

void *calloc(size_t count, size_t size);
void free(void *memory);

#ifdef __cplusplus
}
#endif
