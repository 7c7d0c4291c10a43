// Forward propagation: each op is decided in turn, from the layouts that its inputs have.
#pragma once

#include "shard/cost.h"

// Gives every vertex a strategy. In strict mode the forward pass's are final, and an op that would
// need communication is an error; otherwise such an op takes what is cheapest for itself alone, and
// `*followed` is cleared.
bool propagate(Costs *costs, FactorGraph *factor_graph, Diag *diag, bool *followed);
