/* Prints how alike each sentence is to the first:
 *
 *   embed [--save FILE] SENTENCE...
 *
 * --save writes each sentence's input and output tensors, for check.py. */

#include "minilm.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
  TOKENS = MINILM_INPUT_IDS_COUNT,
  WIDTH = MINILM_LAST_HIDDEN_STATE_DIM2,
  PIECES = 30522,
  LONGEST_WORD = 100
};

static char vocabulary[PIECES][32];
static char workspace[MINILM_WORKSPACE_SIZE(1)];
static struct {
  int64_t ids[TOKENS], mask[TOKENS], types[TOKENS];
  float hidden[TOKENS][WIDTH];
} tensors;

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
  for (int start = 0, end = length; start < length && next < TOKENS - 1;) {
    if (end == start || length > LONGEST_WORD) {
      tensors.ids[count] = find_piece("[UNK]");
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
    tensors.ids[next++] = id;
    start = end;
    end = length;
  }
  return next;
}

/* BERT's rules for ASCII text; accents would have to be stripped as well. */
static void tokenize(char *text) {
  unsigned char *letters = (unsigned char *)text;
  for (int i = 0; letters[i]; ++i)
    letters[i] = (unsigned char)tolower(letters[i]);

  int count = 0;
  tensors.ids[count++] = find_piece("[CLS]");
  for (int start = 0, end; letters[start]; start = end) {
    end = start + 1;
    if (isspace(letters[start]))
      continue;
    while (!ispunct(letters[start]) && letters[end] && !isspace(letters[end]) &&
           !ispunct(letters[end]))
      ++end;
    count = append_word(text + start, end - start, count);
  }
  tensors.ids[count++] = find_piece("[SEP]");
  for (int i = 0; i < TOKENS; ++i) {
    tensors.mask[i] = i < count;
    if (i >= count)
      tensors.ids[i] = 0;
  }
}

/* The sum over the real tokens. */
static void pool(float *embedding) {
  memset(embedding, 0, WIDTH * sizeof *embedding);
  for (int token = 0; token < TOKENS && tensors.mask[token]; ++token)
    for (int i = 0; i < WIDTH; ++i)
      embedding[i] += tensors.hidden[token][i];
}

static float dot(const float *a, const float *b) {
  float sum = 0;
  for (int i = 0; i < WIDTH; ++i)
    sum += a[i] * b[i];
  return sum;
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
    tokenize(argv[i]);
    int32_t status = minilm_run(tensors.ids, tensors.mask, tensors.types,
                                tensors.hidden[0], workspace, NULL);
    if (status != GCOMP_OK) {
      fprintf(stderr, "embed: %s\n", minilm_error(status));
      return 1;
    }
    if (i == first)
      pool(query);
    pool(other);
    printf("%6.3f  %s\n",
           dot(query, other) / sqrtf(dot(query, query) * dot(other, other)),
           argv[i]);
    if (saved && fwrite(&tensors, sizeof tensors, 1, saved) != 1) {
      perror(argv[2]);
      return 1;
    }
  }
  return saved && fclose(saved) != 0;
}
