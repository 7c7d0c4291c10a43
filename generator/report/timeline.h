// A pipeline's timetable, drawn or listed.
#pragma once

#include "base/page.h"
#include "pipeline/pipeline.h"

// A row for each rank, or for each few of many. `tick` is the seconds in one unit of the
// timetable's times; 0 shows them as plain numbers.
void timeline_draw(Page *page, const Timetable *timetable, double tick);

// The member `timeline`, with the same rows. Each has boxes: a start, a width and a height as
// shares of the row, an ActionKind and, where a box is one action, its stage and micro-batch.
void timeline_json(Text *out, const Timetable *timetable);

// The member `orders`: each rank's actions, as `["F", stage, microbatch]`.
void orders_json(Text *out, const Timetable *timetable);
