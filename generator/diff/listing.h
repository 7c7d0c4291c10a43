// A table of changes, with alike layers folded.
#pragma once

#include "base/page.h"
#include "diff/diff.h"

typedef struct Report {
    Page *page;
    Arena *arena;
    const Diff *diff;
    size_t most_rows;
} Report;

typedef struct Listing {
    const char *columns;     // as in a Table; the first is the name
    const char *headings[8]; // of those after the name

    // Adds the cells after the name. `fold->item` is the change of the first layer.
    void (*fill)(Table *table, const Fold *fold, const Change *change);

    // Rows of greater weight come first.
    double (*weigh)(const Fold *fold, const Change *change);

    bool shows_arguments;
    bool shows_layouts; // as `old` and `new`, which read alike if a layer only changed its stage
} Listing;

// Shows up to `most_rows`, and says how many more there are.
void list_changes(const Report *report, const Listing *listing, const Changes *changes);

// What a reviewer knows by name comes first: parameters, state and inputs, then named results.
double weigh_tensor(const Fold *fold, const Change *change);

// `bf16 [8, 2048]`, of the whole tensor or of its largest shard.
const char *type_text(Arena *arena, const LockLine *line, bool local);

// Text of one side's line, as it reads for the whole fold.
const char *folded_entry_text(Arena *arena, const Fold *fold, const LockEntry *entry,
                              const char *text);

// `op(a, b)`. Of many items, those at either end that `others` has too are left out.
const char *call_text(Arena *arena, const char *op, Strings items, Strings others);
