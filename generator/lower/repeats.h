// Shortens a table of turns, so that it does not grow with the micro-batches.
#pragma once

#include "base/arena.h"
#include "shardgen/plan.h"

// The inverse of sg_unroll_turns().
void roll_turns(Arena *arena, sg_plan *plan);
