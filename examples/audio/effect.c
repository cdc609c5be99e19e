/* Filters raw mono f32 samples from standard input to standard output.
 *
 * process() is what an audio callback would do: it allocates nothing and makes
 * no system call, and the LSTM's state stays in place between blocks. */

#include "amp.h"

#include <stdio.h>

enum { BLOCK = AMP_DRY_COUNT };

/* One per channel. All zeros is the state before any sound. */
typedef struct {
  float h[AMP_H_COUNT];
  float c[AMP_C_COUNT];
  char workspace[AMP_WORKSPACE_SIZE(1)];
} channel;

static int32_t process(channel *state, const float *dry, float *wet) {
  /* A fading signal reaches subnormal numbers, which are slow on many CPUs. */
  static const gcomp_context flush_to_zero = {.denormals = 1};
  return amp_run(dry, state->h, state->c, wet, state->workspace,
                 &flush_to_zero);
}

int main(void) {
  static channel mono;
  static float dry[BLOCK];
  static float wet[BLOCK];
  size_t count = BLOCK;
  while (count == BLOCK) {
    /* What follows a short last block cannot affect the samples before it. */
    count = fread(dry, sizeof dry[0], BLOCK, stdin);
    int32_t status = process(&mono, dry, wet);
    if (status != GCOMP_OK) {
      fprintf(stderr, "effect: %s\n", amp_error(status));
      return 1;
    }
    if (ferror(stdin) || fwrite(wet, sizeof wet[0], count, stdout) != count) {
      perror("effect");
      return 1;
    }
  }
  return 0;
}
