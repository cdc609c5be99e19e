/* Keeps the C library from turning line ends into pairs of bytes. */

#include <fcntl.h>
#include <io.h>

__attribute__((constructor)) static void use_binary_streams(void) {
  _setmode(0, _O_BINARY);
  _setmode(1, _O_BINARY);
}
