// Picks one candidate strategy for every node at once, by passing messages between nodes and nets
// (Kolmogorov's sequential reweighted message passing). It is exact on chains and trees; on other
// networks it gives a lower bound, and picks that usually reach it.
#pragma once

#include "plan/cost.h"

typedef VEC(const Strategy *) Candidates;
typedef struct Beliefs Beliefs;

// `candidates` is by node index; each has at least one. Everything is kept in `arena`.
Beliefs *beliefs_new(Arena *arena, Costs *costs, const Network *network,
                     const Candidates *candidates);

// One pass forward through the nodes and one back. Returns a lower bound on the network's cost.
double beliefs_sweep(Beliefs *beliefs);

// Decides node after node, each in the light of those before it. `picks` is by node index.
void beliefs_pick(Beliefs *beliefs, const Strategy **picks);
