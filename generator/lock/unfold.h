// Takes folded names and text (see fold.h) apart again.
#pragma once

#include "base/fold.h"

typedef struct FoldedName {
    int range_count;
    VEC(Span) runs[FOLD_DEPTH]; // of each range
    size_t places[FOLD_DEPTH];  // among those, of the name at hand
    const char *pattern;        // the name as text, with a reference in place of each range
    int64_t count;              // of the names that it stands for; INT64_MAX when that overflows
} FoldedName;

// False when a brace starts no range, or there are too many.
bool folded_name_read(Arena *arena, const char *text, FoldedName *name);

// The first of the names, and its numbers.
const char *folded_name_first(Arena *arena, const FoldedName *name, int32_t numbers[FOLD_DEPTH]);

// Steps from one name's numbers to the next, the last range fastest.
void folded_name_next(FoldedName *name, int32_t numbers[FOLD_DEPTH]);

// Appends `text` with its references filled in. False when a brace starts no reference to one of
// the first `count` numbers.
bool unfold_text(Text *out, const char *text, const int32_t *numbers, int count);
