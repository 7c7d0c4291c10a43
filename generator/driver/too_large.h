// The error for a plan that does not fit its memory limit.
#pragma once

#include "schedule/plan.h"

// Returns false.
bool fail_memory(Diag *diag, const Plan *plan);
