// A finished plan: the layout of every tensor, and the steps in the order that they run.
#pragma once

#include "shard/route.h"

// One tensor in one layout: a buffer, written once. A tensor may have several alike, as when a
// parameter is gathered again for the backward pass.
typedef struct TensorValue {
    const Tensor *tensor;
    const Layout *layout;
    size_t index;               // in Plan.copies
    const struct Step *made_by; // NULL for an input, parameter or state
    bool is_output;

    // The state whose buffer this is written into. No step reads the old value afterwards, though
    // the step that writes it may.
    const struct TensorValue *overwrites;
} TensorValue;

typedef struct Step {
    // Unique, and made from a tensor's name: `y`, `y:all_reduce`, then `y:all_reduce.2`.
    const char *id;
    size_t index; // in Plan.steps
    Phase phase;
    TensorValue **inputs, **outputs; // a move has one of each
    int input_count, output_count;
    double seconds;
    int64_t live_bytes; // the memory in use while it runs

    const Op *op; // NULL for a move
    int stage, stage_count;
    unsigned adjustments; // sg_adjustment bits
    int64_t matmul_flops;

    const Move *move;   // NULL for an op
    const char *reason; // of a move; it quotes no file or line, so that it diffs well
} Step;

typedef struct Totals {
    int64_t comm_bytes, matmul_flops, param_bytes, peak_bytes;
    double seconds;
} Totals;

typedef struct Plan {
    const Job *job;
    Graph *graph; // planning adds the statistics of staged ops to its tensors
    Target *target;
    VEC(TensorValue *) copies;
    VEC(Step *) steps;
    TensorValue **homes; // by tensor index: the copy in which each is stored or delivered
    Totals totals;
} Plan;

// NULL after an error. Warnings go to `diag` too.
Plan *plan_job(const Job *job, Diag *diag);

// The best plan in which a tensor has another layout.
typedef struct Alternative {
    const Layout *layout;
    Totals totals;
} Alternative;

// False when the pins leave no other choice.
bool plan_next_best(const Plan *plan, const Tensor *tensor, Alternative *alternative);

static inline int64_t value_bytes(const TensorValue *copy) {
    return copy->layout->local_numel * (int64_t)sg_dtype_size(copy->tensor->dtype);
}
