// Small random problems, and what their labellings cost, worked out without the solver's code.
#pragma once

#include "solve/problem.h"
#include "support/random.h"

typedef struct ProblemRecipe {
    int variables, most_labels, couplings, most_sinks;
    bool is_chain; // each coupling joins one variable to the next
    bool has_violations;
} ProblemRecipe;

// Its costs are whole numbers, so that sums are exact.
Problem random_problem(Arena *arena, Random *random, ProblemRecipe recipe);

// With `each_sink_pays`, only the intermediate is shared, as the solver's bound assumes.
Cost reference_cost(const Problem *problem, const int *labels, bool each_sink_pays);

// Steps through all labellings, from all zeros. False after the last.
bool next_labelling(const Problem *problem, int *labels);

Cost brute_force(Arena *arena, const Problem *problem, bool each_sink_pays);
