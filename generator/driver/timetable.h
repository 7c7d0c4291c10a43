// Looks for a pipeline's best timetable, and judges each by simulating the plan.
#pragma once

#include "driver/passes.h"

// `lean` fits in memory under the published schedule, if anything does. `quickest` gives up nothing
// for memory, and may be the same. `*chosen` gets the outline of the plan, which is in `arena`.
Plan *plan_best_timetable(Arena *arena, Costs *costs, const Outline *quickest, const Outline *lean,
                          Outline *chosen);
