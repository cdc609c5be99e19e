/* Continues a prompt greedily: generate COUNT TOKEN...
 *
 * `prefill` reads 16 tokens at a time and `decode` one. Both are entries of one
 * object, share its weights, and update the same cache in place. */

#include "gpt.h"

#include <stdio.h>
#include <stdlib.h>

enum {
  BLOCK = GPT_PREFILL_TOKENS_COUNT,
  CACHE_LENGTH = GPT_DECODE_PAST_0_KEY_DIM2,
  VOCABULARY = GPT_DECODE_LOGITS_COUNT
};

/* A key and a value tensor for each of the six layers. */
static float cache[12][GPT_DECODE_PAST_0_KEY_COUNT];
#define CACHE                                                                  \
  cache[0], cache[1], cache[2], cache[3], cache[4], cache[5], cache[6],        \
      cache[7], cache[8], cache[9], cache[10], cache[11]

static float logits[VOCABULARY];
static char workspace[GPT_WORKSPACE_SIZE(1)];

static int64_t most_likely(void) {
  int64_t best = 0;
  for (int64_t token = 1; token < VOCABULARY; ++token)
    if (logits[token] > logits[best])
      best = token;
  return best;
}

int main(int argc, char **argv) {
  int64_t tokens[CACHE_LENGTH];
  int64_t known = argc - 2;
  long count = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
  if (count < 1 || count > CACHE_LENGTH - known) {
    fprintf(stderr, "usage: generate COUNT TOKEN... (at most %d in all)\n",
            CACHE_LENGTH);
    return 2;
  }
  for (int64_t i = 0; i < known; ++i)
    tokens[i] = strtoll(argv[i + 2], NULL, 10);

  int64_t total = known + count;
  for (int64_t start = 0; known < total;) {
    int64_t size = known - start >= BLOCK ? BLOCK : 1;
    int32_t status = (size == BLOCK ? gpt_run_prefill : gpt_run_decode)(
        &tokens[start], &start, CACHE, logits, workspace, NULL);
    if (status != GCOMP_OK) {
      fprintf(stderr, "generate: %s\n", gpt_error(status));
      return 1;
    }
    start += size;
    if (start == known) {
      tokens[known] = most_likely();
      printf("%lld\n", (long long)tokens[known++]);
    }
  }
  return 0;
}
