// The error for an op that strict mode cannot run.
#pragma once

#include "shard/factor_graph.h"
#include "shard/follow.h"

// Names the operand, dimension and axis in the way, and a pin that mends it. Returns false.
bool fail_strict(Strategies *strategies, Diag *diag, const Vertex *vertex,
                 const Layout *const *inputs, Obstacle obstacle);
