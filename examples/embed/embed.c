/* Prints how alike each sentence is to the first:
 *
 *   embed [--save FILE] SENTENCE...
 *
 * --save writes each sentence's length, tokens and output, for check.py. */

#include "minilm.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
  MAX_TOKENS = MINILM_INPUT_IDS_COUNT,
  WIDTH = MINILM_LAST_HIDDEN_STATE_DIM2,
  PIECES = 30522,
  LONGEST_WORD = 100
};

static char vocabulary[PIECES][32];
static char workspace[MINILM_WORKSPACE_SIZE(1)];
/* A call uses as much of each as its sentence is long. */
static int64_t ids[MAX_TOKENS], mask[MAX_TOKENS], types[MAX_TOKENS];
static float hidden[MAX_TOKENS][WIDTH];

static int read_vocabulary(const char *path) {
  FILE *file = fopen(path, "r");
  if (!file)
    return 0;
  int count = 0;
  while (count < PIECES && fscanf(file, "%31s", vocabulary[count]) == 1)
    ++count;
  fclose(file);
  return count == PIECES;
}

static int find_piece(const char *piece) {
  for (int id = 0; id < PIECES; ++id)
    if (strcmp(vocabulary[id], piece) == 0)
      return id;
  return -1;
}

/* WordPiece: appends the longest known piece, again and again, to the `count`
 * ids so far, and gives their new count. The last place is left for [SEP]. */
static int append_word(const char *word, int length, int count) {
  int next = count;
  for (int start = 0, end = length; start < length && next < MAX_TOKENS - 1;) {
    if (end == start || length > LONGEST_WORD) {
      ids[count] = find_piece("[UNK]");
      return count + 1;
    }
    char piece[LONGEST_WORD + 3];
    snprintf(piece, sizeof piece, "%s%.*s", start ? "##" : "", end - start,
             word + start);
    int id = find_piece(piece);
    if (id < 0) {
      --end;
      continue;
    }
    ids[next++] = id;
    start = end;
    end = length;
  }
  return next;
}

/* BERT's rules for ASCII text; accents would have to be stripped as well.
 * Gives the number of tokens. */
static int tokenize(char *text) {
  unsigned char *letters = (unsigned char *)text;
  for (int i = 0; letters[i]; ++i)
    letters[i] = (unsigned char)tolower(letters[i]);

  int count = 0;
  ids[count++] = find_piece("[CLS]");
  for (int start = 0, end; letters[start]; start = end) {
    end = start + 1;
    if (isspace(letters[start]))
      continue;
    while (!ispunct(letters[start]) && letters[end] && !isspace(letters[end]) &&
           !ispunct(letters[end]))
      ++end;
    count = append_word(text + start, end - start, count);
  }
  ids[count++] = find_piece("[SEP]");
  for (int i = 0; i < count; ++i)
    mask[i] = 1;
  return count;
}

/* The sum over the tokens. */
static void pool(float *embedding, int64_t count) {
  memset(embedding, 0, WIDTH * sizeof *embedding);
  for (int token = 0; token < count; ++token)
    for (int i = 0; i < WIDTH; ++i)
      embedding[i] += hidden[token][i];
}

static float dot(const float *a, const float *b) {
  float sum = 0;
  for (int i = 0; i < WIDTH; ++i)
    sum += a[i] * b[i];
  return sum;
}

static int save(int64_t count, FILE *file) {
  return fwrite(&count, sizeof count, 1, file) &&
         fwrite(ids, count * sizeof *ids, 1, file) &&
         fwrite(hidden, count * sizeof *hidden, 1, file);
}

int main(int argc, char **argv) {
  int first = argc > 2 && strcmp(argv[1], "--save") == 0 ? 3 : 1;
  if (first >= argc || !read_vocabulary("vocab.txt")) {
    fputs("usage: embed [--save FILE] SENTENCE..., beside vocab.txt\n", stderr);
    return 2;
  }
  FILE *saved = NULL;
  if (first == 3 && !(saved = fopen(argv[2], "wb"))) {
    perror(argv[2]);
    return 1;
  }

  float query[WIDTH];
  float other[WIDTH];
  for (int i = first; i < argc; ++i) {
    minilm_sizes sizes = {.sequence_length = tokenize(argv[i])};
    int32_t status =
        minilm_run(ids, mask, types, hidden[0], &sizes, workspace, NULL);
    if (status != GCOMP_OK) {
      fprintf(stderr, "embed: %s\n", minilm_error(status));
      return 1;
    }
    if (i == first)
      pool(query, sizes.sequence_length);
    pool(other, sizes.sequence_length);
    printf("%6.3f  %s\n",
           dot(query, other) / sqrtf(dot(query, query) * dot(other, other)),
           argv[i]);
    if (saved && !save(sizes.sequence_length, saved)) {
      perror(argv[2]);
      return 1;
    }
  }
  return saved && fclose(saved) != 0;
}
