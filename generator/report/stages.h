// A pipeline's stages and timetable, for reports. These write nothing if the plan has none.
#pragma once

#include "base/page.h"
#include "schedule/plan.h"

// The timeline, and what each rank holds and takes.
void describe_stages(Page *page, const Plan *plan);

// Why a tensor is where it is along the pipeline's axis, for `explain`. `param` is that of a
// gradient or of the optimizer's state.
void explain_stages(Page *page, const Plan *plan, const Tensor *tensor, const Tensor *param);

// The member `pipeline`.
void stages_json(Text *out, const Plan *plan);

// The same for the HTML report, with a timeline in place of the orders.
void stages_drawing(Text *out, const Plan *plan);
