// The search for the cheapest strategies. Its effort is bounded by counted work, never by time.
#pragma once

#include "shard/round.h"

typedef struct Search {
    Costs *costs;
    const FactorGraph *factor_graph;
    Choices *options[SG_MAX_AXES]; // by vertex index
    AxisSet axes;                  // along which any vertex is free
} Search;

Search search_new(Costs *costs, const FactorGraph *factor_graph);

// Changes the vertices' strategies, never for the worse.
void search_improve(const Search *search);

// The same with less effort, for strategies that were good at slightly different costs.
void search_adjust(const Search *search);
