/* As much of POSIX's memory mapping as runner.c uses, on Windows. */

#ifndef SYS_MMAN_H
#define SYS_MMAN_H

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

enum { PROT_NONE, PROT_READ, PROT_WRITE };
#define MAP_FAILED NULL
#define sysconf(name) 4096
#define mmap(address, size, ...)                                               \
  VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_NOACCESS)

static inline int mprotect(void *pages, size_t size, int access) {
  DWORD earlier;
  return !VirtualProtect(pages, size,
                         access & PROT_WRITE ? PAGE_READWRITE : PAGE_READONLY,
                         &earlier);
}

#endif
