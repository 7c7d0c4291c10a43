// Cutting up the short texts that signatures, rules and definitions are written in.
#pragma once

#include "base/vec.h"

#include <stdbool.h>

// The pieces between the separators that are outside brackets and quotes, without the spaces around
// them. An empty text gives one empty piece.
Strings split_text(Arena *arena, const char *text, char separator);

// True when `word` is one of those in `words`, which have `separator` between them.
bool has_word(const char *words, char separator, const char *word);

// What follows `prefix`; NULL when `text` starts otherwise.
const char *after_prefix(const char *text, const char *prefix);
