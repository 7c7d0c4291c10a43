// One round of the search: every vertex may change its choices along some axes, and holds the
// others.
#pragma once

#include "shard/trws.h"

typedef struct Round {
    Costs *costs;
    const FactorGraph *factor_graph;
    Choices *const *options; // by axis, then by vertex index
    AxisSet axes;            // that vary
    AxisSet absent;          // left out for now: every vertex replicates along them, pinned or not

    // Optional, by vertex index: gets the choices, along the one axis, that came closest to
    // winning.
    Choices *runners_up;
} Round;

// A vertex's present strategy, then the others that it may take.
Candidates round_candidates(const Round *round, Arena *arena, const Vertex *vertex);

// Changes the vertices' strategies, never for the worse. Returns whether it gained anything of
// note.
bool round_run(const Round *round);

// How many candidates it would weigh, and how many pairs of them.
double round_candidate_count(const Round *round);
double round_work(const Round *round);
