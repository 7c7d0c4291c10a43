// Keeps the search to what an eager framework does.
#pragma once

#include "shard/factor_graph.h"

// Adds the bonds to a factor graph that has all its other hyperedges.
void add_bonds(Arena *arena, const Job *job, FactorGraph *factor_graph);

bool bond_holds(Bond bond, const Layout *a, const Layout *b);
