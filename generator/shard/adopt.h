// Takes what is good in a proposal and leaves the rest.
#pragma once

#include "shard/cost.h"

// `proposed` is by node index. The changes fall into groups that share no net; each group is kept
// if it lowers the exact cost. Returns the saving.
double adopt_improvements(Arena *arena, Costs *costs, const Network *network,
                          const Strategy *const *proposed);
