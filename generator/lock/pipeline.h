// A lock's `pipeline`: its stages, and digests of the timetable, which may have millions of turns.
#pragma once

#include "lock/fields.h"
#include "lower/lower.h"

// Nothing, if the plan has no pipeline.
void pipeline_write(Text *out, const Plan *plan, const Tables *tables);

// `node` is empty if the lock has none.
void pipeline_read(LockReader *reader, const Node *node);
