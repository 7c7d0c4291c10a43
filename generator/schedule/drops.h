// Which of the forward pass's values wait for the backward pass, and which are made again.
#pragma once

#include "schedule/plan.h"

// What a byte of memory is worth, in seconds.
typedef struct BytePrices {
    double usual;
    const double *by_scope; // if given, for the layers in place of `usual`
} BytePrices;

// By TensorValue.index. Those that the job wants dropped, and those that cost less to make again
// than to keep.
const bool *choose_drops(Arena *arena, const Plan *plan, BytePrices prices);
