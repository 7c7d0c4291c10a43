// The error for an op that strict mode cannot run.
#pragma once

#include "shard/follow.h"
#include "shard/network.h"

// Names the operand, dimension and axis in the way, and a pin that mends it. Returns false.
bool refuse_op(Strategies *strategies, Diag *diag, const Vertex *node, const Layout *const *inputs,
               Obstacle obstacle);
