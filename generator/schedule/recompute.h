// Makes the later passes do without the values that the forward pass drops.
#pragma once

#include "schedule/plan.h"

// `drops` is by TensorValue.index.
void recompute_dropped(Plan *plan, const bool *drops);
