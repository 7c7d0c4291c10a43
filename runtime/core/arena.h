// Packs buffers with known lifetimes into one block of memory.
#pragma once

#include "pool.h"

typedef struct Lifetime {
    size_t bytes;    // 0: it is passed over
    int first, last; // the moments at which it is in use, both included
    size_t offset;
} Lifetime;

// Sets every offset, for moments below `duration`. False when memory runs out.
bool sg_arena_pack(Lifetime *lives, int count, int duration, Pool *scratch, size_t *arena_bytes);
