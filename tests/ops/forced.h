// Runs one op of a graph under a chosen strategy, through `verify`.
#pragma once

#include "shard/strategy.h"
#include "verify/verify.h"

// The op's inputs start in the strategy's layouts, so partial ones are truly spread over the ranks.
// The other ops follow by propagation.
Verdict verify_forced(Strategies *strategies, const Op *op, const Strategy *strategy, Text *report);
