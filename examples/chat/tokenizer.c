#include "tokenizer.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum { MAX_TOKENS = 1 << 16, MAX_TEXT = 1 << 20, CHARACTERS = 0x110000 };

typedef enum { END, SPACE = 'Z', LETTER = 'L', NUMBER = 'N', OTHER = 'O' } kind;

typedef struct {
  int left, right, joined, rank;
} merge;

static merge merges[MAX_TOKENS];
static int token_count, merge_count;
/* Token t is text[starts[t]] up to text[starts[t + 1]]. */
static unsigned char text[MAX_TEXT];
static int starts[MAX_TOKENS + 1];
static int byte_tokens[256];
static char kinds[CHARACTERS];

static int compare_merges(const void *a, const void *b) {
  const merge *x = a, *y = b;
  return x->left != y->left ? x->left - y->left : x->right - y->right;
}

static int read_tables(FILE *file) {
  if (fscanf(file, "%d %d", &token_count, &merge_count) != 2 ||
      token_count > MAX_TOKENS || merge_count < 0 || merge_count > MAX_TOKENS)
    return 0;
  memset(byte_tokens, -1, sizeof byte_tokens);
  for (int t = 0; t < token_count; ++t) {
    int length = 0;
    if (fscanf(file, "%d ", &length) != 1 || length < 1 ||
        length > MAX_TEXT - starts[t])
      return 0;
    starts[t + 1] = starts[t] + length;
    for (int i = starts[t]; i < starts[t + 1]; ++i)
      if (fscanf(file, "%2hhx", &text[i]) != 1)
        return 0;
    if (length == 1)
      byte_tokens[text[starts[t]]] = t;
  }
  for (merge *m = merges; m < merges + merge_count; ++m) {
    m->rank = (int)(m - merges);
    if (fscanf(file, "%d %d %d", &m->left, &m->right, &m->joined) != 3)
      return 0;
  }
  qsort(merges, merge_count, sizeof(merge), compare_merges);
  for (int at = 0, length = 0; at < CHARACTERS; at += length) {
    char letter = 0;
    if (fscanf(file, " %c %d", &letter, &length) != 2 || length < 1 ||
        length > CHARACTERS - at)
      return 0;
    memset(kinds + at, letter, length);
  }
  return 1;
}

int load_tokenizer(const char *path) {
  FILE *file = fopen(path, "r");
  int loaded = file && read_tables(file);
  if (file)
    fclose(file);
  return loaded;
}

/* The kind of the first character, and in `size` its bytes. */
static kind classify(const char *s, size_t *size) {
  wchar_t c = 0;
  int length = mbtowc(&c, s, MB_CUR_MAX);
  *size = length < 0 ? 1 : length;
  return length == 0 ? END : length < 0 || c >= CHARACTERS ? OTHER : kinds[c];
}

static int takes_blank(const char *s) {
  size_t size = 0;
  kind first = classify(s, &size);
  return first == LETTER || first == OTHER;
}

/* No merge crosses the end of a word: a contraction, one digit, or a run of
 * another kind. A blank goes with the word after it, unless that is a digit. */
static size_t word_length(const char *s) {
  static const char *const endings[] = {"'s", "'t",  "'re", "'ve",
                                        "'m", "'ll", "'d"};
  for (size_t i = 0; i < sizeof endings / sizeof *endings; ++i)
    if (strncmp(s, endings[i], strlen(endings[i])) == 0)
      return strlen(endings[i]);
  size_t size = 0, last = 0;
  if (classify(s, &size) == NUMBER)
    return size;
  size_t length = s[0] == ' ' && takes_blank(s + 1);
  kind first = classify(s + length, &size);
  for (; classify(s + length, &size) == first; length += size)
    last = length;
  return first == SPACE && takes_blank(s + length) && last > 0 ? last : length;
}

/* Joins the best pair until none is left, and gives the new count. */
static size_t merge_word(int64_t *tokens, size_t count) {
  for (;; --count) {
    const merge *best = NULL;
    size_t at = 0;
    for (size_t i = 0; i + 1 < count; ++i) {
      merge key = {(int)tokens[i], (int)tokens[i + 1], 0, 0};
      const merge *found =
          bsearch(&key, merges, merge_count, sizeof(merge), compare_merges);
      if (found && (!best || found->rank < best->rank))
        best = found, at = i;
    }
    if (!best)
      return count;
    tokens[at] = best->joined;
    memmove(tokens + at + 1, tokens + at + 2,
            (count - at - 2) * sizeof *tokens);
  }
}

size_t encode(const char *s, int64_t *tokens) {
  size_t count = 0;
  while (*s) {
    size_t bytes = 0;
    /* The vocabulary lacks a few control characters. */
    for (const char *end = s + word_length(s); s < end; ++s)
      if (byte_tokens[(unsigned char)*s] >= 0)
        tokens[count + bytes++] = byte_tokens[(unsigned char)*s];
    count += merge_word(tokens + count, bytes);
  }
  return count;
}

int64_t find_token(const char *s) {
  for (int t = 0; t < token_count; ++t)
    if ((size_t)(starts[t + 1] - starts[t]) == strlen(s) &&
        memcmp(text + starts[t], s, strlen(s)) == 0)
      return t;
  return -1;
}

void write_token(int64_t token, FILE *out) {
  fwrite(text + starts[token], 1, starts[token + 1] - starts[token], out);
}
