// Refuses at once a plan that `verify` cannot run, or could not finish.
#pragma once

#include "schedule/plan.h"

bool verify_can_run(const Plan *plan, Diag *diag);
