// Gives each value its buffer, and gets each state's next value into the state's own.
#pragma once

#include "schedule/plan.h"

// It adds a copy wherever a step would write over a value that is still needed.
void assign_buffers(Plan *plan);
