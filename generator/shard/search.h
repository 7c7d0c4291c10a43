// The search for the cheapest strategies. Its effort is bounded by counted work, never by time.
#pragma once

#include "shard/round.h"

typedef struct Search {
    Costs *costs;
    const Network *network;
    Choices *options[SG_MAX_AXES]; // by node index
    AxisSet axes;                  // along which any node is free
} Search;

Search search_new(Costs *costs, const Network *network);

// Changes the nodes' strategies, never for the worse.
void search_improve(const Search *search);

// The same with less effort, for strategies that were good at slightly different costs.
void search_adjust(const Search *search);
