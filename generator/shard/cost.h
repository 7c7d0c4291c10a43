// What the search minimises: seconds, with small additions that break ties toward fewer moves and
// then less memory, and with last resorts counted apart as violations.
#pragma once

#include "shard/factor_graph.h"
#include "shard/route.h"
#include "solve/problem.h"

typedef struct Costs {
    Strategies *strategies;
    double byte_price;             // seconds that a byte of memory is worth
    VEC(struct PriceRow *) prices; // by the index of the layout that they start from
    Map routes;
} Costs;

Costs costs_new(Strategies *strategies);

// The route that `conversion_cost` prices.
const Route *costs_route(Costs *costs, sg_dtype dtype, const Layout *from, const Layout *to);

// Without the hyperedge's weight.
Cost conversion_cost(Costs *costs, const Hyperedge *edge, const Layout *from, const Layout *to);
void conversion_costs(Costs *costs, const Hyperedge *edge, const Layout *from,
                      const Layout *const *to, size_t count, Cost *found);

// The axes along which a conversion moves a tensor that should not move along them.
AxisSet forbidden_axes(Costs *costs, const Hyperedge *edge, const Layout *from, const Layout *to);

// The memory that is charged to a vertex.
double vertex_bytes(Costs *costs, const Vertex *vertex, const Strategy *strategy);

// The costs of vertices and hyperedges include their weights.
Cost vertex_cost(Costs *costs, const Vertex *vertex, const Strategy *strategy);

// With the vertices' present strategies. Each distinct layout is made once, from the source or from
// the intermediate: the one among them, if any, that serves others better. `intermediate` may be
// NULL.
Cost edge_cost(Costs *costs, const Hyperedge *edge, const Layout **intermediate);

Cost factor_graph_cost(Costs *costs, const FactorGraph *factor_graph);
