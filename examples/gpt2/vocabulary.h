// From GPT-2's token ids to text.
#pragma once

#include <stdio.h>

typedef struct Vocabulary Vocabulary;

// Reads `vocab.json` in the folder, which must have every id below `size`. Prints any error, and
// returns NULL.
Vocabulary *vocabulary_read(const char *folder, int size);
void vocabulary_free(Vocabulary *vocabulary);

void vocabulary_print(const Vocabulary *vocabulary, int token, FILE *out);
