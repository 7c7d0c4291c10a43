// Picks one candidate strategy for every node at once, by passing messages between nodes and nets
// (Kolmogorov's sequential reweighted message passing). It is exact on chains; on other
// networks it gives a lower bound, and picks that usually reach it.
#pragma once

#include "shard/cost.h"

typedef VEC(const Strategy *) Candidates;
typedef struct Beliefs Beliefs;

// `candidates` is by node index; each has at least one. Everything is kept in `arena`.
Beliefs *beliefs_new(Arena *arena, Costs *costs, const Network *network,
                     const Candidates *candidates);

// One pass forward through the nodes and one back. Returns a lower bound on the network's cost.
double beliefs_sweep(Beliefs *beliefs);

// By candidate: the least that the network is thought to cost with it, give or take a constant.
// Valid until the next call.
double *beliefs_of(Beliefs *beliefs, size_t node);

// A node's own cost of each candidate. Setting one to infinity rules that candidate out.
double *beliefs_own_costs(Beliefs *beliefs, size_t node);

// The node whose best candidates are closest to a tie, favouring those with many nets. `slack` is
// the difference that is as good as a tie. False when every node is down to one candidate.
bool beliefs_most_doubtful(Beliefs *beliefs, double slack, size_t *node, size_t *best);

// The table entries that one sweep goes through.
double beliefs_sweep_work(const Beliefs *beliefs);

// Decides node after node, each in the light of those before it. `picks` is by node index.
void beliefs_pick(Beliefs *beliefs, const Strategy **picks);
