// From decided strategies to steps.
#pragma once

#include "schedule/plan.h"
#include "shard/cost.h"

// A conversion that moves a parameter or state along axes where it should stay in place.
typedef struct Violation {
    const Hyperedge *edge;
    const Vertex *reader;
    const Layout *from, *to;
    AxisSet axes;
} Violation;

typedef struct Schedule {
    Plan *plan;
    Tensors statistics; // numbered to follow the graph's tensors, but not yet among them
    VEC(Violation) violations;
} Schedule;

// Routes are kept in the graph's arena, and all else in `arena`.
Schedule schedule_factor_graph(Arena *arena, Costs *costs, const FactorGraph *factor_graph);
