// The identifiers of a plan's generated code.
#pragma once

#include "lower/lower.h"

// How many indices a repeated module has: LLAMA_LAYERS_COUNT.
typedef struct Repeat {
    const char *identifier;
    int count;
} Repeat;

typedef struct Symbols {
    const Tables *tables; // each of its families has an identifier, and the header has the named
    const char **tensors; // by Tensor.index: its family's identifier; NULL when the header lacks it
    const char *prefix, *world_size;
    const char *axes[SG_MAX_AXES], *axis_sizes[SG_MAX_AXES];
    const char **sizes, **size_maxima; // by run-time size
    VEC(Repeat *) repeats;
} Symbols;

// No pin can change an identifier that the header has.
Symbols *symbols_assign(Arena *arena, const Plan *plan);
