// A hyperedge's side of message passing: given what each end would pay for each of its layouts, the
// least that the whole hyperedge costs with one end's layout held. As in `edge_cost`, every sink
// converts from the source or from one shared intermediate, which takes time quadratic in the
// layouts and linear in the sinks, where trying all combinations would be exponential. Unlike
// `edge_cost`, it lets an intermediate be a layout that no sink ends up taking, so it can come out
// too low.
#pragma once

#include "shard/cost.h"

typedef VEC(const Layout *) LayoutList;

// An origin is where a sink may convert from: the source's layouts, then the intermediates. The
// intermediates are the sinks' layouts; a hyperedge with one sink has none.
typedef struct EdgeTable {
    LayoutList sources, targets;
    size_t sink_count, intermediate_count, origin_count;
    const double *prices; // [target][origin]

    // All that changes, in one block.
    double *state;
    size_t state_count;
} EdgeTable;

// `sources` and `targets` are set already. Every end starts out paying nothing.
void edge_table_fill(Arena *arena, Costs *costs, const Hyperedge *edge, EdgeTable *table);

enum { SOURCE_END = -1 };

// `end` is a sink's number or SOURCE_END, and `pays` is by its layouts: infinite for any that it
// cannot take.
void edge_table_set(EdgeTable *table, int end, const double *pays);

// Leaves out what `end` itself pays. `scratch` has room for the origins.
void edge_table_least(const EdgeTable *table, int end, double *least, double *scratch);

// What the source pays, as last set.
static inline const double *edge_table_source_pays(const EdgeTable *table) {
    return table->state;
}
