// The one order in which all ranks of a pipeline take their turns.
#pragma once

#include "schedule/plan.h"

// From the timetable, once the programs are final.
void order_turns(Plan *plan);
