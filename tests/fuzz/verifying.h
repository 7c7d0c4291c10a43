// Runs a fuzzed plan through the reference kernels and the runtime.
#pragma once

#include "fuzz/target.h"
#include "schedule/plan.h"

// Any verdict will do, since a custom op's rule may well be wrong.
void verify_if_tiny(const Attempt *attempt, const Plan *plan);
