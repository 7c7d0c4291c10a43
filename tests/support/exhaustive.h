// The yardstick for the planner's search.
#pragma once

#include "ir/job.h"

typedef struct Comparison {
    double found, optimum; // estimated seconds, penalties aside
    size_t ops;
} Comparison;

// Runs the search, then finds the best of all combinations of every vertex's strategies, over all
// axes at once. False if that would take more than `work` steps.
bool compare_with_exhaustive(Job *job, double work, Comparison *comparison);
