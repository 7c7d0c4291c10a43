// What is wrong with a plan's pins, and which would be better.
#pragma once

#include "schedule/schedule.h"

// A state that would have to move between ranks is an error.
bool check_state_stays(Diag *diag, const Schedule *schedule);

// Each pin is warned of once, however many tensors it matches.
void warn_of_pins(Diag *diag, const Schedule *schedule, const FactorGraph *tied);
