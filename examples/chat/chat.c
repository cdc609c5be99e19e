/* Answers each line of standard input:
 *
 *   chat [-j THREADS] [-t TEMPERATURE] [-s SEED] [-n MOST_TOKENS] [-v]
 *
 * One entry reads the prompt, up to 128 tokens a call, and then each token of
 * the reply. The cache grows in place. -v lists the tokens on standard error.
 */

#include "lm.h"
#include "tokenizer.h"

#include <gcomp_pool.h>

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
  BLOCK = LM_INPUT_IDS_COUNT,
  CAPACITY = LM_ATTENTION_MASK_COUNT,
  VOCABULARY = LM_LOGITS_COUNT,
  /* A key and a value tensor for each of the 30 layers. */
  CACHES = 60,
  MAX_THREADS = 16,
  MAX_LINE = 4096,
  /* Only this many of the likeliest tokens are drawn from. */
  CANDIDATES = 40
};

static float cache[CACHES][LM_PAST_KEY_VALUES_0_KEY_COUNT];
static int64_t mask[CAPACITY];
static float logits[VOCABULARY];
static char workspace[LM_WORKSPACE_SIZE(MAX_THREADS)];
static gcomp_context context;
/* The tokens in the cache. */
static int64_t length;
static int verbose;

static void quit(const char *reason) {
  fprintf(stderr, "chat: %s\n", reason);
  exit(1);
}

/* Checks that the model has the buffers that feed() passes, in that order. */
static void check_buffers(void) {
  const char *at = strstr(lm_info(), "\"buffers\"");
  for (int i = 0; i < CACHES + 4; ++i) {
    const char *name = i == 0            ? "input_ids"
                       : i == 1          ? "attention_mask"
                       : i < CACHES + 2  ? "past_key_values."
                       : i == CACHES + 2 ? "logits"
                                         : "sizes";
    at = strstr(at, "\"name\"");
    at = at ? strchr(at + strlen("\"name\""), '"') : NULL;
    if (!at || strncmp(at + 1, name, strlen(name)) != 0)
      quit("expected input_ids, attention_mask, CACHES caches, logits and "
           "sizes");
  }
}

static void feed(int64_t *tokens, int64_t count) {
  for (int64_t i = 0; verbose && i < count; ++i)
    fprintf(stderr, "%lld\n", (long long)tokens[i]);
  if (length + count > CAPACITY)
    quit("the conversation is too long");
  while (count > 0) {
    lm_sizes sizes = {.sequence_length = count < BLOCK ? count : BLOCK,
                      .past_sequence_length = length};
    sizes.total_sequence_length = length + sizes.sequence_length;
    void *buffers[CACHES + 4] = {tokens, mask};
    for (int i = 0; i < CACHES; ++i)
      buffers[2 + i] = cache[i];
    buffers[CACHES + 2] = logits;
    buffers[CACHES + 3] = &sizes;
    int32_t status = lm_call(0, buffers, workspace, &context);
    if (status != GCOMP_OK)
      quit(lm_error(status));
    length += sizes.sequence_length;
    tokens += sizes.sequence_length;
    count -= sizes.sequence_length;
  }
}

static int64_t draw(double temperature) {
  int best[CANDIDATES + 1];
  int count = 0;
  for (int token = 0; token < VOCABULARY; ++token) {
    int at = count;
    for (; at > 0 && logits[token] > logits[best[at - 1]]; --at)
      best[at] = best[at - 1];
    best[at] = token;
    count += count < CANDIDATES;
  }
  if (temperature <= 0)
    return best[0];
  double sums[CANDIDATES], total = 0;
  for (int i = 0; i < CANDIDATES; ++i)
    sums[i] = total += exp((logits[best[i]] - logits[best[0]]) / temperature);
  int chosen = 0;
  for (double point = drand48() * total; sums[chosen] < point;)
    ++chosen;
  return best[chosen];
}

/* Appends the header and the text of a turn, and ends it unless it is open. */
static size_t add_turn(int64_t *tokens, const char *role, const char *text) {
  char turn[MAX_LINE + 16];
  snprintf(turn, sizeof turn, "%s\n%s", role, text ? text : "");
  tokens[0] = find_token("<|im_start|>");
  size_t count = 1 + encode(turn, tokens + 1);
  if (!text)
    return count;
  tokens[count++] = find_token("<|im_end|>");
  return count + encode("\n", tokens + count);
}

int main(int argc, char **argv) {
  int threads = 2, most = CAPACITY;
  double temperature = 0.4;
  for (int option; (option = getopt(argc, argv, "j:t:s:n:v")) != -1;) {
    if (option == 'j')
      threads = atoi(optarg);
    else if (option == 't')
      temperature = atof(optarg);
    else if (option == 's')
      srand48(atol(optarg));
    else if (option == 'n')
      most = atoi(optarg);
    else if (option == 'v')
      verbose = 1;
    else
      return 2;
  }
  if (threads < 1 || threads > MAX_THREADS)
    quit("expected 1 to 16 threads");
  check_buffers();
  setlocale(LC_CTYPE, "C.UTF-8");
  if (!load_tokenizer("tokens.txt"))
    quit("cannot read tokens.txt");
  gcomp_pool *pool = gcomp_pool_create(threads);
  context = gcomp_pool_context(pool);
  for (int i = 0; i < CAPACITY; ++i)
    mask[i] = 1;

  static int64_t tokens[2 * MAX_LINE];
  int64_t end = find_token("<|im_end|>");
  size_t count = add_turn(tokens, "system", "You are a helpful assistant.");
  for (char line[MAX_LINE]; fgets(line, sizeof line, stdin);) {
    line[strcspn(line, "\n")] = '\0';
    count += add_turn(tokens + count, "user", line);
    count += add_turn(tokens + count, "assistant", NULL);
    feed(tokens, (int64_t)count);
    int64_t token = 0;
    for (int i = 0; i < most && (token = draw(temperature)) != end; ++i) {
      write_token(token, stdout);
      fflush(stdout);
      feed(&token, 1);
    }
    putchar('\n');
    tokens[0] = end;
    count = 1 + encode("\n", tokens + 1);
  }
  gcomp_pool_destroy(pool);
  return 0;
}
