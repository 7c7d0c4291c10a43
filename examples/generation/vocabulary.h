// From token ids to text.
#pragma once

#include <stdio.h>

typedef struct Vocabulary Vocabulary;

// Reads the ids below `size` from a `vocab.json` or a `tokenizer.json`. Prints any error, and
// returns NULL.
Vocabulary *vocabulary_read(const char *folder, const char *file, int size);
void vocabulary_free(Vocabulary *vocabulary);

// An id that only pads the vocabulary prints nothing.
void vocabulary_print(const Vocabulary *vocabulary, int token, FILE *out);
