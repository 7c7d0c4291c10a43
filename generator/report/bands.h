// One dimension of a layout, cut wherever its holders change: the rows or columns of a picture.
#pragma once

#include "base/vec.h"
#include "layout/layout.h"

enum { MOST_BANDS = 512 };

typedef struct BandList {
    const int *at;
    size_t count;
} BandList;

typedef struct Bands {
    int count;
    sg_range at[MOST_BANDS];

    // Where there are too many, the last but one stands for all that were left out; otherwise -1.
    int elided;

    // For each shard (see shards.h), the bands that it holds, or holds some of if elided.
    BandList *held;
} Bands;

// `most` is from 3 to MOST_BANDS.
Bands bands_of(Arena *arena, const Layout *layout, int dim, int most);
