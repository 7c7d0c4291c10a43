// The identifiers of a plan's generated code.
#pragma once

#include "lower/lower.h"

// How many indices a repeated module has: LLAMA_LAYERS_COUNT.
typedef struct Repeat {
    const char *identifier;
    int count;
} Repeat;

typedef struct Symbols {
    const Plan *plan;
    const Tables *tables; // each of its families has an identifier, and the header has the named
    const char **tensors; // by Tensor.index: its family's identifier; NULL when the header lacks it
    const char *prefix, *world_size, *moves;
    const char *axes[SG_MAX_AXES], *axis_sizes[SG_MAX_AXES], *coords[SG_MAX_AXES];
    const char **sizes, **size_maxima; // by run-time size
    const char **dims;
    VEC(Repeat *) repeats;

    // Names that count from `_0`, under the further names that make them families: `cache.*` for
    // `cache_0`, `cache_1` and so on. Each member is the same as a tensor.
    Families series;
    bool *in_series; // by the position of a family in `tables->named`
} Symbols;

// No pin can change an identifier that the header has.
Symbols *symbols_assign(Arena *arena, const Plan *plan);
