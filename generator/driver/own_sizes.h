// Checks that a plan holds where ranks bind different values to a size, as its `per` lets them.
#pragma once

#include "schedule/plan.h"
#include "shard/factor_graph.h"

bool check_own_sizes(Diag *diag, const Plan *plan, const FactorGraph *factor_graph);
