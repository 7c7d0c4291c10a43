// Picks one candidate strategy for every vertex at once, by passing messages between vertices and
// hyperedges (Kolmogorov's sequential reweighted message passing). It is exact on chains; on other
// factor graphs it gives a lower bound, and picks that usually reach it.
#pragma once

#include "shard/cost.h"

typedef VEC(const Strategy *) Candidates;
typedef struct Beliefs Beliefs;

// `candidates` is by vertex index; each has at least one. Everything is kept in `arena`.
Beliefs *beliefs_new(Arena *arena, Costs *costs, const FactorGraph *factor_graph,
                     const Candidates *candidates);

// One pass forward through the vertices and one back. Returns a lower bound on the factor graph's
// cost.
double beliefs_sweep(Beliefs *beliefs);

// By candidate: the least that the factor graph is thought to cost with it, give or take a
// constant. Valid until the next call.
double *beliefs_of(Beliefs *beliefs, size_t vertex);

// A vertex's own cost of each candidate. Setting one to infinity rules that candidate out.
double *beliefs_own_costs(Beliefs *beliefs, size_t vertex);

// The vertex whose best candidates are closest to a tie, favouring those with many hyperedges.
// `slack` is the difference that is as good as a tie. False when every vertex is down to one
// candidate.
bool beliefs_most_doubtful(Beliefs *beliefs, double slack, size_t *vertex, size_t *best);

// The table entries that one sweep goes through.
double beliefs_sweep_work(const Beliefs *beliefs);

// Decides vertex after vertex, each in the light of those before it. `picks` is by vertex index.
void beliefs_pick(Beliefs *beliefs, const Strategy **picks);
