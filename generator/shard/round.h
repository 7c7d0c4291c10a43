// One round of the search: every node may change its choices along some axes, and holds the others.
#pragma once

#include "shard/beliefs.h"

typedef struct Round {
    Costs *costs;
    const Network *network;
    Choices *const *options; // by axis, then by node index
    AxisSet axes;            // that vary
    AxisSet absent;          // left out for now: every node replicates along them, pinned or not

    // Optional, by node index: gets the choices, along the one axis, that came closest to winning.
    Choices *runners_up;
} Round;

// A node's present strategy, then the others that it may take.
Candidates round_candidates(const Round *round, Arena *arena, const Vertex *node);

// Changes the nodes' strategies, never for the worse. Returns whether it gained anything of note.
bool round_run(const Round *round);

// How many candidates it would weigh, and how many pairs of them.
double round_candidate_count(const Round *round);
double round_work(const Round *round);
