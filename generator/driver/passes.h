// From the strategies that the search chose to a plan with its time and memory.
#pragma once

#include "schedule/drops.h"
#include "shard/cost.h"

// Its moves have no ids yet. With `dump`, it lists the steps after each pass.
Plan *schedule_plan(Arena *arena, Costs *costs, const FactorGraph *factor_graph, Thrift thrift,
                    Text *dump);
