// One dimension of a layout, cut wherever its holders change: the rows or columns of a picture.
#pragma once

#include "base/vec.h"
#include "layout/layout.h"

enum { MOST_BANDS = 64 };

typedef struct Bands {
    int count;
    sg_range at[MOST_BANDS];

    // Where there are too many, the last but one stands for all that were left out; otherwise -1.
    int elided;

    // For each shard (see shards.h), one bit per band that it holds, or holds some of if elided.
    uint64_t *held;
} Bands;

// `most` is from 3 to MOST_BANDS.
Bands bands_of(Arena *arena, const Layout *layout, int dim, int most);
