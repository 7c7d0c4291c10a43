// The factor graph as the solver's problem, with a few candidate strategies for each vertex.
#pragma once

#include "shard/cost.h"

typedef VEC(const Strategy *) Candidates;

// The strategies that differ from the present ones only by taking some of these options.
typedef struct Neighbourhood {
    const FactorGraph *factor_graph;
    Choices *const *options; // by axis, then by vertex
    AxisSet axes;            // that vary
    AxisSet absent;          // left out for now: every vertex replicates along them, pinned or not

    // If given, one of `axes` and any other may also take each other's present choices, where those
    // are among these options.
    Choices *const *trades;

    bool holds_majorities; // a vertex that stands for most of its class stays as it is
} Neighbourhood;

// By vertex: its present strategy, then the others.
Candidates *candidates_in(Arena *arena, Strategies *strategies, Neighbourhood near);

// Roughly how many conversions its problem prices.
double neighbourhood_pairs(Neighbourhood near);

// A variable is a vertex, a label is one of its candidates, a coupling is a hyperedge, and a state
// is a layout.
Problem subproblem_of(Arena *arena, Costs *costs, const FactorGraph *factor_graph,
                      const Candidates *candidates);

// What each label means, then the problem.
void subproblem_dump(Text *out, Arena *arena, Costs *costs, Neighbourhood near);
