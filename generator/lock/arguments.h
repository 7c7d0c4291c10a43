// What an op is called with, as the lock lists it: `x`, `w`, `eps=1e-05`.
#pragma once

#include "ir/graph.h"

// Start from `Arguments arguments = {.arena = arena}`.
typedef struct Arguments {
    Arena *arena;
    Map settings; // by Call
    Strings list;
} Arguments;

// The names of the op's inputs, then its other arguments. The list lasts until the next call.
Strings arguments_of(Arguments *arguments, const Op *op);
