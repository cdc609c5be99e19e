/* Answers as Windows and Apple's systems do, for the features whose numbers or
 * names are in the variable PRESENT. */

#include "check.h"

#include <string.h>

int IsProcessorFeaturePresent(unsigned feature) {
  char number[16];
  snprintf(number, sizeof number, "%u", feature);
  return strstr(getenv("PRESENT"), number) != NULL;
}

int sysctlbyname(const char *name, int *value, size_t *size, void *new_value,
                 size_t new_size) {
  static const char group[] = "hw.optional.arm.";
  CHECK(strncmp(name, group, strlen(group)) == 0);
  CHECK(*size == sizeof *value && !new_value && !new_size);
  if (!strstr(getenv("PRESENT"), name + strlen(group)))
    return -1;
  *value = 1;
  return 0;
}
