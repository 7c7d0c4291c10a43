// Makes values again where they are needed, in place of keeping or sending them.
#pragma once

#include "schedule/plan.h"

// A value in `drops`, which is by TensorValue.index, serves only the program that makes it; or with
// `by_stage`, that program's stage.
void recompute_dropped(Plan *plan, const bool *drops, bool by_stage);
