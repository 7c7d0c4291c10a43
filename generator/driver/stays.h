// Stored tensors must stay on their ranks. These fail where a plan would have to move one.
#pragma once

#include "schedule/plan.h"

// What needs the tensor in another layout.
const char *reader_name(const Violation *violation);

bool check_state_stays(Diag *diag, const Plan *plan);

// Fails if a pipeline's stages cannot have a stored tensor where they need it.
bool check_stages(Diag *diag, const Plan *plan);
