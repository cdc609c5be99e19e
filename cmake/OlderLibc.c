/* LLVM seeds the names of temporary files with arc4random. Nothing else in a
 * static gcomp needs a C library newer than glibc 2.34. */

#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

uint32_t arc4random(void) {
  uint32_t bits = 0;
  if (getentropy(&bits, sizeof bits) != 0)
    abort();
  return bits;
}
