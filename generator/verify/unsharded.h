// Runs the graph on whole tensors. It owes nothing to the planner or to the runtime's walk.
#pragma once

#include "verify/make_up.h"

// Makes up values in the first style that gives outputs free of NaN, or else the fewest, and
// computes every whole. Fails when an op refuses them all, or an output has no finite element:
// comparing it would prove nothing.
bool unsharded_run(Trial *trial, const Domain *domains, Diag *diag);

// Gives each state its next value.
void unsharded_update_state(Trial *trial);
