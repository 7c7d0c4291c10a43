// A plan as one self-contained web page: the templates/report* files, and the data that they draw.
#pragma once

#include "schedule/plan.h"

// `diag` holds the plan's warnings.
void plan_html(Text *out, const Plan *plan, const Diag *diag);
