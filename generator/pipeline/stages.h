// What the stages of a split cost, for those who order their actions.
#pragma once

#include "pipeline/pipeline.h"

// A stage as one block. Its times include its sends, and B's includes W's unless W is deferred;
// `delay` is 0 unless the next stage is on another rank.
PipelineBlock *stage_costs(Arena *arena, const Pipeline *pipeline, const Timetable *timetable);

// The time of all that a block does for one micro-batch.
static inline int64_t block_work(const Pipeline *pipeline, const PipelineBlock *block) {
    const int64_t *time = block->time;
    return time[ACTION_F] + (pipeline->has_backward ? time[ACTION_B] + time[ACTION_W] : 0);
}

// The most memory that it holds for one.
static inline int64_t block_hold(const PipelineBlock *block) {
    return block->activations > block->deferred ? block->activations : block->deferred;
}

// The actions of one stage for one micro-batch: the kinds below this.
static inline int action_kinds(const Pipeline *pipeline, const Timetable *timetable) {
    return !pipeline->has_backward ? 1 : timetable->defers ? 3 : 2;
}

// How many micro-batches may set out before the first has come through.
static inline int entry_window(const Pipeline *pipeline) {
    return pipeline->has_backward ? MOST_MICROBATCHES : 2 * pipeline->ranks;
}

// Gives each rank an empty order, with room for all of its actions.
void orders_allocate(Arena *arena, const Pipeline *pipeline, Timetable *timetable);

// Sets the makespan, the peaks and `fits` from orders that have their times.
void timetable_measure(Timetable *timetable, const Pipeline *pipeline, const PipelineBlock *costs);
