// From decided strategies to steps.
#pragma once

#include "schedule/plan.h"
#include "shard/cost.h"

// A conversion that moves a parameter or state along axes where it should stay in place.
typedef struct Stray {
    const Net *net;
    const Vertex *reader;
    const Layout *from, *to;
    AxisSet axes;
} Stray;

typedef struct Schedule {
    Plan *plan;
    Tensors statistics; // numbered to follow the graph's tensors, but not yet among them
    VEC(Stray) strays;
} Schedule;

// Routes are kept in the graph's arena, and all else in `arena`.
Schedule schedule_network(Arena *arena, Costs *costs, const Network *network);
