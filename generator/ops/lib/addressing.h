// Reading and writing a table through indices. The elements that the indices pick make a tensor of
// their own: the result of a read, or the source of a write.
#pragma once

#include "ops/infer.h"

// An op's `variant` is what it does to the table, plus how it addresses it.
enum {
    READ,
    WRITE,  // replaces elements, or reduces into them as the argument `reduce` says
    ADD,    // adds to elements
    SPREAD, // adds into zeros of the shape `size`: the gradient of a read
    ACCESS = 3,

    ALONG = 0,    // `index` gives a position along `dim` for each picked element, as in `gather`
    SLICES = 4,   // `index`, a tensor or a number, picks whole slices along `dim`
    ADVANCED = 8, // `indices` has a tensor or None for each leading dimension
    STYLE = 12,

    WRAPS = 16, // negative indices count from the end, as they always do in `indices` or a number
};

// The table is the argument `table_name`, and the indices `index_name`. The source of a write is
// `src`, `source`, `values` or `value`, whichever the op has, and that of a SPREAD is `grad`.
bool infer_addressed(Inference *in, const char *table_name, const char *index_name);

void access_table(KernelContext *ctx);
