// The search for the cheapest strategies. Its effort is bounded by counted work, never by time.
#pragma once

#include "plan/beliefs.h"

typedef struct Search {
    Costs *costs;
    const Network *network;
    Choices *options[SG_MAX_AXES]; // by node index
    AxisSet axes;                  // along which any node is free
} Search;

Search search_new(Costs *costs, const Network *network);

// Changes the nodes' strategies, never for the worse.
void search_improve(const Search *search);

// A node's present strategy, then every other that differs from it only along `axes`.
Candidates search_candidates(const Search *search, Arena *arena, const Node *node, AxisSet axes);
