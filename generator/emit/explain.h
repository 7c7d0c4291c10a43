// Says why a tensor has its layout and its moves, and what the next best layout would cost.
#pragma once

#include "emit/page.h"
#include "plan/plan.h"

void tensor_explain(Page *page, const Plan *plan, const Tensor *tensor);
