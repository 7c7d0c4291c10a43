// A net's side of message passing: given what each end would pay for each of its layouts, the
// least that the whole net costs with one end's layout held. As in `net_cost`, every sink converts
// from the source or from one shared hub, which takes time quadratic in the layouts and linear in
// the sinks, where trying all combinations would be exponential. Unlike `net_cost`, it lets a hub
// be a layout that no sink ends up taking, so it can come out too low.
#pragma once

#include "shard/cost.h"

typedef VEC(const Layout *) LayoutList;

// An origin is where a sink may convert from: the source's layouts, then the hubs. The hubs are the
// sinks' layouts; a net with one sink has none.
typedef struct NetTable {
    LayoutList sources, targets;
    size_t sink_count, hub_count, origin_count;
    const double *prices; // [target][origin]

    // All that changes, in one block.
    double *state;
    size_t state_count;
} NetTable;

// `sources` and `targets` are set already. Every end starts out paying nothing.
void net_table_fill(Arena *arena, Costs *costs, const Net *net, NetTable *table);

enum { SOURCE_END = -1 };

// `end` is a sink's number or SOURCE_END, and `pays` is by its layouts: infinite for any that it
// cannot take.
void net_table_set(NetTable *table, int end, const double *pays);

// Leaves out what `end` itself pays. `scratch` has room for the origins.
void net_table_least(const NetTable *table, int end, double *least, double *scratch);

// What the source pays, as last set.
static inline const double *net_table_source_pays(const NetTable *table) {
    return table->state;
}
