/* What runner.c maps comes from the heap here, and nothing guards it. */

#ifndef SYS_MMAN_H
#define SYS_MMAN_H

#include <malloc.h>
#include <unistd.h>

#define MAP_FAILED NULL
#define sysconf(name) 256
#define mmap(address, size, ...) memalign(256, size)

static inline int accept_any_access(void) { return 0; }
#define mprotect(...) accept_any_access()

#endif
