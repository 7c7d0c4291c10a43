// Runs the graph on whole tensors. It owes nothing to the planner or to the runtime's walk.
#pragma once

#include "verify/make_up.h"

// Makes up values in the first style that gives outputs free of NaN, or else the fewest, and
// computes every whole. Fails when an op refuses them all, or an output has no finite element:
// comparing it would prove nothing.
bool unsharded_run(Trial *trial, const Domain *domains, Diag *diag);

// Runs again from the same values, rounding them and each op's results: to `dtype`, or with
// OWN_TYPES to the type of each tensor.
#define OWN_TYPES SG_DTYPE_COUNT
const Trial *unsharded_rounded(Arena *arena, const Trial *trial, sg_dtype dtype);

// Gives each state, and each parameter that is trained, its next value.
void unsharded_update_state(Trial *trial);
