// The steps of the forward and backward passes, for people.
#pragma once

#include "base/page.h"
#include "schedule/plan.h"

void describe_passes(Page *page, const Plan *plan);

// `first` or `last`, of the micro-batches; "" for a step that runs in each, or is in the update.
const char *cadence_text(const Step *step);
