// What each block of a pipeline takes, for the scheduler, which knows a model only as their chain.
#pragma once

#include "schedule/plan.h"

// In seconds and bytes. The first four mean what those of a PipelineBlock do.
typedef struct BlockCost {
    double seconds[ACTION_KINDS];
    double activations, deferred, fixed;
    double working; // the most that its own steps need at once
    double hidden;  // the time of the gathers and reductions that run behind its neighbours
    double sent;    // by a cut after it
} BlockCost;

static inline int block_of(const Step *step) {
    return step->served->block;
}

// `is_portable` is by value, for those that are never sent, and `is_weights` by step, for the W
// half.
const BlockCost *cost_blocks(Arena *arena, const Plan *plan, const bool *is_portable,
                             const bool *is_weights);
