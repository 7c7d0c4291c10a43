// The strategy that takes an op's inputs as they lie.
#pragma once

#include "shard/strategy.h"

// The furthest that any attempt got: this input cannot keep its placement along this axis.
typedef struct Obstacle {
    int axis, input;
    int rival; // the input whose placement it conflicts with; -1 if the op alone forbids it
} Obstacle;

// Sharded and partial inputs stay as they are, and replicated ones are sliced or filled to match.
// NULL when that needs communication.
const Strategy *strategy_following(Strategies *strategies, const Rule *rule,
                                   const Layout *const *inputs, Obstacle *obstacle);
