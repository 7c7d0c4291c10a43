// Takes what is good in a proposal and leaves the rest.
#pragma once

#include "shard/cost.h"

// `proposed` is by vertex index. The changes fall into groups that share no hyperedge; each group
// is kept if it lowers the exact cost. Returns the saving.
double adopt_improvements(Arena *arena, Costs *costs, const FactorGraph *factor_graph,
                          const Strategy *const *proposed);
