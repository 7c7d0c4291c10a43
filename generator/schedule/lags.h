// Lets collectives run behind the steps that follow them.
#pragma once

#include "schedule/plan.h"

// Sets each move's `lag`. The order and the buffers must be final.
void set_lags(Plan *plan);
