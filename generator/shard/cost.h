// What the search minimises: seconds, with small additions that break ties toward fewer moves and
// then less memory, and a large one for a last resort.
#pragma once

#include "shard/network.h"
#include "shard/route.h"

typedef struct Costs {
    Strategies *strategies;
    double byte_price; // seconds that a byte of memory is worth
    struct Price *prices;
    size_t price_count, price_capacity;
} Costs;

Costs costs_new(Strategies *strategies);

// The route that `conversion_cost` prices.
const Route *costs_route(Costs *costs, sg_dtype dtype, const Layout *from, const Layout *to);

// Without the net's weight.
double conversion_cost(Costs *costs, const Net *net, const Layout *from, const Layout *to);

// The axes along which a conversion moves a tensor that should not move along them.
AxisSet forbidden_axes(Costs *costs, const Net *net, const Layout *from, const Layout *to);

// The costs of nodes and nets include their weights.
double node_cost(Costs *costs, const Vertex *node, const Strategy *strategy);

// With the nodes' present strategies. Each distinct layout is made once, from the source or from
// the hub: the one among them, if any, that serves others better. `hub` may be NULL.
double net_cost(Costs *costs, const Net *net, const Layout **hub);

double network_cost(Costs *costs, const Network *network);

// A cost with its last resorts left out: the scale against which gains are small or large.
double ordinary_part(double cost);
