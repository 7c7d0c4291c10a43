// A lower bound on a problem's cost, and labels that usually reach it, by message passing. Costs
// here are single numbers, in which a violation outweighs every value.
#pragma once

#include "solve/problem.h"

typedef struct Trws Trws;

// Everything is kept in `arena`.
Trws *trws_new(Arena *arena, const Problem *problem);

double trws_scalar(const Trws *trws, Cost cost);

// One pass forward through the variables and one back. Returns a bound on the cost of the labels
// that are still allowed. On the way it rules out those whose belief is over `slack`, which
// is not negative.
double trws_sweep(Trws *trws, double slack);

// By label, from the last sweep: how much the bound would rise with it, at least. It is infinite
// for a label that is ruled out.
const double *trws_beliefs(const Trws *trws, int variable);

// How many messages it gets.
int trws_degree(const Trws *trws, int variable);

void trws_rule_out(Trws *trws, int variable, int label);

// Decides variable after variable, each in the light of those before it. Restore before sweeping.
void trws_decode(Trws *trws, int *labels);

// The messages, and which labels are allowed, as a list of this many numbers.
size_t trws_state_size(const Trws *trws);
void trws_save(const Trws *trws, double *state);
void trws_restore(Trws *trws, const double *state);

// The table entries gone through so far.
int64_t trws_work(const Trws *trws);
