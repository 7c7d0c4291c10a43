// Says what becomes of a tensor between the passes of a training step, and why.
#pragma once

#include "base/page.h"
#include "schedule/plan.h"

// Prints nothing where there is no such choice.
void describe_keeping(Page *page, const Plan *plan, const Tensor *tensor);
