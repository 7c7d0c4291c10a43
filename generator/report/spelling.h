// How a layout is written, worked out once however many layers share it.
#pragma once

#include "layout/layout.h"
#include "shardgen/plan.h"

typedef struct Spelling {
    const char *text;  // `[S(0), R]`
    const char *json;  // `["S(0)", "R"]`
    const char *shape; // `[8, 2048]`
    const char *local; // the largest shard's shape
} Spelling;

// Start from `Speller speller = {.arena = arena}`.
typedef struct Speller {
    Arena *arena;
    Map known;
} Speller;

const Spelling *spell(Speller *speller, const Layout *layout);

// `each`, `first` or `last`, of the micro-batches.
const char *cadence_name(sg_cadence cadence);

// The shape of the largest shard: `[4, 2048]`
const char *local_shape_text(Arena *arena, const Layout *layout);

// `eps=1e-05`
const char *argument_text(Arena *arena, const sg_arg *arg);
