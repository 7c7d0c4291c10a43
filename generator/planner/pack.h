// Tables that outlive the planner's arenas.
#pragma once

#include "base/arena.h"
#include "shardgen/plan.h"

typedef struct PackedPlan {
    sg_plan plan;
    const char *warnings;
} PackedPlan;

// A copy, with all that it points to, in one block for free(). Rows share what they shared.
PackedPlan *pack_plan(Arena *arena, const sg_plan *plan, const char *warnings);
