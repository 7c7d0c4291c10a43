// Orders the actions of a split by list scheduling, under a policy that the search can vary.
#pragma once

#include "pipeline/pipeline.h"

// Each is from 0 to KNOB_MOST, in units of which KNOB_ONE make one of what its comment names.
typedef enum Knob {
    KNOB_STAGGER,      // periods between the due times of one micro-batch and the next
    KNOB_TAIL,         // micro-batches for each rank, at the end, that have instead:
    KNOB_TAIL_STAGGER, // periods
    KNOB_BACKWARD,     // forward passes, less one, by which every B is due later
    KNOB_PATIENCE,     // half actions that a rank waits for one that is due sooner
    KNOB_RESERVE,      // older micro-batches for each rank that memory is kept for, besides one
    KNOB_WINDOW,       // double round trips' worth of micro-batches that a rank may hold
    KNOB_COUNT
} Knob;

enum { KNOB_ONE = 16, KNOB_MOST = 2 * KNOB_ONE };

typedef struct ListPolicy {
    int knobs[KNOB_COUNT];
} ListPolicy;

// Sets the makespan and the peak, and fills in the orders if they have been allocated. Every rank
// must have room under `limit` for one micro-batch. Gives up, with a makespan of INT64_MAX, once it
// cannot end by `deadline`. Returns how many actions it placed.
int64_t order_by_list(Arena *arena, const Pipeline *pipeline, const PipelineBlock *costs,
                      const ListPolicy *policy, int64_t limit, int64_t deadline,
                      Timetable *timetable);
