// A plan as the runtime reads it. `verify` runs these tables, and the C output prints them.
#pragma once

#include "emit/c/family.h"
#include "plan/plan.h"
#include "shardgen/plan.h"

// Tensors are numbered family by family, the named ones first. Steps keep the plan's order.
typedef struct Tables {
    sg_plan plan;       // without a fingerprint
    sg_tensor *tensors; // those of `plan`
    Families named, intermediates;
    const Tensor **origins; // by tensor id
    int *buffer_ids;        // by Copy.index
} Tables;

Tables *lower_plan(Arena *arena, const Plan *plan);

// The row of a buffer's tensor, and the layout that the buffer has.
const sg_tensor *buffer_tensor(const sg_plan *plan, int buffer);
const sg_placement *buffer_layout(const sg_plan *plan, int buffer);

static inline int step_operand_count(const sg_step *step) {
    return step->op ? step->op->input_count + step->op->output_count : 2;
}
