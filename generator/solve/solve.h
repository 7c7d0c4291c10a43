// The solver. Its effort is bounded by counted work, never by time, and it uses only arithmetic
// that IEEE 754 fixes to the bit, so that it gives the same labels on every machine.
#pragma once

#include "solve/problem.h"

typedef struct Effort {
    double tolerance; // it stops once the bound is within this share of the value
    int most_sweeps;  // of message passing, between one branching and the next
    int64_t work;     // the table entries after which it branches no more
} Effort;

typedef struct Solution {
    int *labels; // by variable
    Cost cost;

    // No labelling has a lower value, unless it has more violations. One in which sinks share a
    // state other than the intermediate may, since each of them is taken to pay for it (see
    // table.c).
    double bound;
    int64_t work;
} Solution;

// The result costs no more than `start`, and differs from it only where that gains. Without one,
// every variable starts at label 0. All that it needs is kept in `arena`.
Solution solve(Arena *arena, const Problem *problem, const int *start, Effort effort);
