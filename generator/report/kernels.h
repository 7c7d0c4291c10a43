// The kernels that model code must have for a plan.
#pragma once

#include "base/page.h"
#include "schedule/plan.h"

void kernels_describe(Page *page, const Plan *plan);
void kernels_json(Text *out, const Plan *plan);

// C that compiles: the table for sg_create(), and a function for each kernel, which only fails.
void kernels_skeleton(Text *out, const Plan *plan);
