// What is wrong with a plan's pins, and which would be better.
#pragma once

#include "schedule/plan.h"
#include "shard/factor_graph.h"

// Each pin is warned of once, however many tensors it matches.
void warn_of_pins(Diag *diag, const Plan *plan, const FactorGraph *tied);
