// Brings the moves of a layer's parameters together, and ahead of their use; those of its gradients
// together, and ahead of theirs.
#pragma once

#include "schedule/plan.h"

// Reorders the steps, and sets `joins`.
void form_buckets(Plan *plan);
