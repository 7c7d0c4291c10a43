// The search for the cheapest strategies. Its effort is bounded by counted work, never by time.
#pragma once

#include "shard/subproblem.h"
#include "shard/tie.h"

// A tied factor graph, and what its vertices may choose.
typedef struct SearchSpace {
    Ties ties;
    Choices *options[SG_MAX_AXES]; // by tied vertex
} SearchSpace;

typedef struct Search {
    Costs *costs;
    Arena *scratch;                  // cleared after each problem
    const FactorGraph *factor_graph; // each function leaves its result in these vertices
    SearchSpace layers, ends;        // see tie.h
    AxisSet axes;                    // along which any vertex is free

    // From the last time that `ends` was solved whole, if ever, with memory free: no strategies
    // cost less.
    bool has_bound;
    Cost bound;
} Search;

// The vertices have been propagated. If every op `followed` its inputs, it starts from just that.
Search search_new(Costs *costs, Arena *scratch, const FactorGraph *factor_graph, bool followed);

// The best strategies that give alike layers one plan. With `afresh` it starts in several ways;
// without, only from the tied strategies, which is enough when the costs have changed a little.
void search_layers(Search *search, bool afresh);

// Then lets the first and last layers differ, where that gains enough.
void search_ends(Search *search);

// False, with an error, if there is too much to solve all axes together, as the job may ask.
bool search_can_be_exact(const Search *search, Diag *diag);

// Finds `bound`, if that is quick, and changes no strategy.
void search_find_bound(Search *search);

// The share by which a factor graph's strategies cost more than the bound; -1 if that is unknown.
double search_gap(const Search *search, const FactorGraph *factor_graph);

// The problem of as many axes together as is reasonable to print.
void search_dump(const Search *search, Text *out);
