// What a lock says of order: that of the steps, and that of the rows in the generated tables.
//
// A step names the one before it rather than its own position, so that alike layers fold, and a new
// step changes no line but its successor's.
#pragma once

#include "emit/symbols.h"

// How a tensor is computed, beyond its op and arguments.
typedef struct Making {
    const char *after;  // the op before its own, "" at the start; NULL if that goes without saying
    const char *fields; // `, result: 1` or `, reads: [own, all_gather], adjust: [SEED]`
} Making;

// By Tensor.index. Both members are NULL for a tensor that no op makes.
Making *makings_of(Arena *arena, const Plan *plan);

// The step before a move, "" at the start; NULL if it is the op of the move's own tensor.
const char *move_after(const Plan *plan, const Step *step);

// The line with digests of two orders that folding loses: of the header's names, and the outputs.
void order_write(Text *out, const Tables *tables);
