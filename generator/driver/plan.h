// From a job to its plan.
#pragma once

#include "schedule/plan.h"

// NULL after an error. Warnings go to `diag` too.
Plan *plan_job(const Job *job, Diag *diag);

// The best plan in which a tensor has another layout.
typedef struct Alternative {
    const Layout *layout;
    Totals totals;
} Alternative;

// False when the pins leave no other choice.
bool plan_next_best(const Plan *plan, const Tensor *tensor, Alternative *alternative);
