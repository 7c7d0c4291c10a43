// A plan, for people: its totals, memory and costliest collectives, then its tensors and steps.
#pragma once

#include "base/page.h"
#include "schedule/plan.h"

void plan_describe(Page *page, const Plan *plan);
