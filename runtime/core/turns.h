// A timetable's steady state is written once: see sg_turn.
#pragma once

#include "pool.h"
#include "shardgen/plan.h"

// The turn that follows `earlier`, `period` turns later, in the same program.
static inline sg_turn turn_repeated(sg_turn earlier, int period, int microbatch) {
    int shift = earlier.sent_by ? period : 0; // a pass has no deadlines
    return (sg_turn){earlier.program, microbatch, earlier.sent_by + shift,
                     .received_by = earlier.received_by + shift};
}

// The plan with a row for every turn, which may be `plan` itself. NULL when memory runs out.
const sg_plan *sg_unroll_turns(const sg_plan *plan, Pool *pool);
