// Places a pipeline's values along its axis, and sends them where they are needed.
#pragma once

#include "schedule/plan.h"

// The plan has been split into programs. It becomes one for the whole mesh.
void place_stages(Plan *plan);
