// What is wrong with a plan's pins, and which would be better.
#pragma once

#include "schedule/plan.h"
#include "shard/factor_graph.h"

// A state that would have to move between ranks is an error.
bool check_state_stays(Diag *diag, const Plan *plan);

// Each pin is warned of once, however many tensors it matches.
void warn_of_pins(Diag *diag, const Plan *plan, const FactorGraph *tied);

// Fails if a pipeline's stages cannot have a stored tensor where they need it.
bool check_stages(Diag *diag, const Plan *plan);
