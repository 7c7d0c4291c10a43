// Random plan files: a mesh, a graph and pins, all valid.
#pragma once

#include "base/arena.h"
#include "support/random.h"

#include <stdbool.h>

typedef struct PlanRecipe {
    int most_ops, most_axes;
    int scale; // multiplies the sizes: 1 for plans to run, hundreds for costs that matter
    bool backward;
    bool run_size; // the inputs' first dimension is bound at run time
    bool formulas; // with that: so is their second, and statements do arithmetic on sizes
    bool extras;   // state, repeated modules, pins on gradients, and `inner` and `auto` on one axis
    bool whole_step; // micro-batches and, with `backward`, an optimizer and recomputation
    bool places;     // some pins have an `On`
    bool pipeline;   // along one more axis, with a weight that both ends use
} PlanRecipe;

const char *random_plan(Arena *arena, Random *random, PlanRecipe recipe);
