// Ties alike vertices into one decision, so that the search's work depends on the distinct layers
// and not on their number, and alike layers get one plan.
#pragma once

#include "shard/factor_graph.h"

// One vertex for each class of alike vertices, with their weights added up, and likewise for
// hyperedges. Each starts with the strategy of the first of its class.
typedef struct Ties {
    FactorGraph tied;
    Vertex **tied_of; // by the index of an untied vertex
} Ties;

// Ties the vertices that have the same place in alike layers. Those that now differ in strategy
// stay apart if there are several of each kind or, with `by_strategy`, always. Sets every `share`.
Ties tie_layers(Arena *arena, const Job *job, const FactorGraph *factor_graph, bool by_strategy);

// A factor graph with fewer vertices than this is all ends.
enum { FEW_VERTICES = 48 };

// The same classes, but with the vertices near the ends of a stack of layers apart from the rest.
Ties tie_all_but_ends(Arena *arena, const FactorGraph *factor_graph, const Ties *layers);

// Copy the strategies from the classes to their vertices, and back.
void ties_spread(const Ties *ties, const FactorGraph *factor_graph);
void ties_gather(const Ties *ties, const FactorGraph *factor_graph);
