/* Byte-level BPE, as SmolLM2 has it. Needs a UTF-8 locale. */

#ifndef TOKENIZER_H
#define TOKENIZER_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Reads what tokens.py prints. Gives 0 on failure. */
int load_tokenizer(const char *path);
/* Gives the number of tokens, which is at most that of the bytes of `text`. */
size_t encode(const char *text, int64_t *tokens);
/* The token that is exactly `text`, or -1. */
int64_t find_token(const char *text);
void write_token(int64_t token, FILE *out);

#endif
