// What must hold of a plan between its passes, and a plain listing of it.
#pragma once

#include "schedule/plan.h"

// What is wrong with the plan, or NULL.
const char *plan_check(const Plan *plan);

void plan_dump_steps(Text *out, const Plan *plan);
