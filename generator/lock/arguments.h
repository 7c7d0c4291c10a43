// What an op is called with, as the lock lists it: `x`, `w`, `eps=1e-05`.
#pragma once

#include "ir/graph.h"

typedef struct Arguments {
    Arena *arena;
    Strings optimizer; // its op, then the arguments that are no tensors; none if it has no such op
    Map settings;      // by Call
    Strings list;
} Arguments;

Arguments arguments_new(Arena *arena, const Graph *graph);

// The names of the op's inputs, then its other arguments unless they are those of `optimizer`. The
// list lasts until the next call.
Strings arguments_of(Arguments *arguments, const Op *op);
