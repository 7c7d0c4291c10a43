// How long a step takes.
#pragma once

#include "estimate/rank_kinds.h"

// Sets the totals of time, traffic and matrix work, and the times in a pipeline's timetable.
void simulate_time(Arena *scratch, Plan *plan, RankKinds kinds);
