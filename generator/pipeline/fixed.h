// The published orders: GPipe, 1F1B and interleaved 1F1B.
#pragma once

#include "pipeline/pipeline.h"

// Fills in the orders, and all that follows from them, for stages that go round the ranks.
void order_fixed(Arena *arena, const Pipeline *pipeline, ScheduleKind kind, Timetable *timetable);

// About how many micro-batches each stage of that rank holds at its peak.
int fixed_in_flight(const Pipeline *pipeline, ScheduleKind kind, int stage_count, int rank);
