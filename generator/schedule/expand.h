// From decided strategies to steps.
#pragma once

#include "schedule/plan.h"
#include "shard/cost.h"

// Routes are kept in the job's arena, and all else in `arena`.
Plan *expand_factor_graph(Arena *arena, Costs *costs, const FactorGraph *factor_graph,
                          bool overlaps);
