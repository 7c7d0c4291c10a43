// A pipeline's timetable, drawn for a terminal.
#pragma once

#include "base/page.h"
#include "pipeline/pipeline.h"

// A row for each rank, or for each few of many, within `columns`. `tick` is the seconds in one unit
// of the timetable's times; 0 shows them as plain numbers.
void timeline_draw(Page *page, const Timetable *timetable, int columns, double tick);
