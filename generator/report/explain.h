// Says why a tensor has its layout and its moves, and what the next best layout would cost.
#pragma once

#include "base/page.h"
#include "schedule/plan.h"

void tensor_explain(Page *page, const Plan *plan, const Tensor *tensor);
