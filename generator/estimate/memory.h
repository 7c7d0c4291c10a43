// How much memory a step takes.
#pragma once

#include "estimate/rank_kinds.h"

// Sets the totals of memory, the peak's step and copies, and each step's `live_bytes`.
void simulate_memory(Arena *scratch, Plan *plan, RankKinds kinds);
