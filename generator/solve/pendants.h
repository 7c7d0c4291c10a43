// Takes out the variables that hang from one other by a single coupling, over and over. That loses
// nothing, and message passing no longer spreads a busy variable's belief over so many dead ends.
#pragma once

#include "solve/problem.h"

typedef struct Pendant {
    int variable;
    Terminal anchor; // the coupling's other end
    const int *best; // by the anchor's state: the variable's best label
} Pendant;

typedef struct Reduction {
    Problem core; // has the same variables; those taken out cost nothing
    VEC(Pendant) pendants;
} Reduction;

Reduction remove_pendants(Arena *arena, const Problem *problem);

// Gives the pendants their best labels, for those of the core.
void label_pendants(const Reduction *reduction, int *labels);
