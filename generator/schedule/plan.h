// A plan: the layout of every tensor, and the steps in the order that they run.
//
// Steps read and write values. A value is one tensor in one layout, and is written once; a tensor
// has several where it is converted, or gathered again for the backward pass. Values lie in
// buffers, and share one where a step only renames its input or updates it in place.
#pragma once

#include "base/numbers.h"
#include "shard/route.h"

typedef struct Step Step;
typedef struct Buffer Buffer;

typedef struct TensorValue {
    const Tensor *tensor;
    const Layout *layout;
    size_t index;  // in Plan.values
    Step *made_by; // NULL for an input, parameter or state
    Buffer *buffer;
    const Tensor *param; // that it is, but for moves, casts and views
    bool is_output;
} TensorValue;

struct Buffer {
    const TensorValue *owner; // the value that model code can reach, or else the first
    size_t last_use;          // the last step that reads or writes it
    int copies_at_peak;       // on the rank that needs the most, once it is simulated
    bool is_stacked;          // it has room for each micro-batch
};

struct Step {
    // Unique, and made from a tensor's name: `y`, `y:all_reduce`, then `y:all_reduce.2`.
    const char *id;
    size_t index; // in Plan.steps
    Phase phase;
    int program;      // in Plan.programs
    const Op *served; // its own op, or the one for whose sake it is here
    sg_cadence cadence;
    bool is_rerun; // it makes again what the forward pass dropped, or another stage has
    TensorValue **inputs, **outputs; // a move has one of each
    int input_count, output_count;
    Work work;          // of a step that is no collective
    double seconds;     // of one run
    int64_t live_bytes; // the memory in use while it runs

    const Op *op; // NULL for a move
    int stage, stage_count;
    unsigned adjustments; // sg_adjustment bits
    int64_t matmul_flops;

    const Move *move;   // NULL for an op
    const char *reason; // of a move; it quotes no file or line, so that it diffs well
    int lag;            // the steps after a move that may run before it ends
    bool joins;         // it goes as one collective with the move in the step before
};

typedef VEC(Step *) Steps;

typedef struct Update {
    const Tensor *tensor;
    TensorValue *next; // in the state's layout and, in the end, its buffer
} Update;

// A conversion that moves a parameter or state along axes where it should stay in place.
typedef struct Violation {
    const Tensor *tensor, *stored; // it is the stored one, or a view of it
    const Op *reader;              // NULL: a pin, or the state itself
    bool is_update;
    const Layout *from, *to;
    AxisSet axes;
} Violation;

typedef enum MemoryKind {
    MEMORY_PARAMETERS,
    MEMORY_GRADIENTS,
    MEMORY_OPTIMIZER,
    MEMORY_STATE,
    MEMORY_ACTIVATIONS, // inputs, and what waits for the backward pass
    MEMORY_BUFFERS,     // all else, with the gaps between buffers
    MEMORY_KIND_COUNT
} MemoryKind;

static inline const char *memory_kind_name(MemoryKind kind) {
    static const char *const names[] = {"parameters", "gradients",   "optimizer",
                                        "state",      "activations", "buffers"};
    return names[kind];
}

typedef enum TimeKind {
    TIME_COMPUTE,
    TIME_RECOMPUTE,
    TIME_UPDATE,
    TIME_TRAFFIC, // waiting for collectives, and being slowed by those that overlap
    TIME_BUBBLE,  // waiting for other stages
    TIME_LAUNCH,  // waiting for the host
    TIME_KIND_COUNT
} TimeKind;

static inline const char *time_kind_name(TimeKind kind) {
    static const char *const names[] = {"compute", "recomputation", "update",
                                        "traffic", "bubble",        "launches"};
    return names[kind];
}

// Of the busiest device, over a whole step.
typedef struct Totals {
    int64_t comm_bytes, matmul_flops, param_bytes, peak_bytes;
    int64_t memory[MEMORY_KIND_COUNT]; // at the peak; they add up to it
    double seconds;

    // A lock leaves these out.
    double time[TIME_KIND_COUNT]; // they add up to `seconds`
    double utilization;           // of peak FLOP/s, by the matrix work that is not done again
} Totals;

typedef struct Turn {
    sg_turn row;
    PipelineAction *action; // in the timetable; NULL for a transfer, and for the last turn
} Turn;

typedef struct Plan {
    Arena *arena;
    const Job *job;
    const Graph *graph;
    Target *target;
    bool overlaps; // moves go in buckets, and run behind other steps

    Tensors tensors; // the graph's, then those that programs make on the way
    VEC(TensorValue *) values;
    TensorValue **homes; // by tensor index: the value in which each is stored or delivered
    Steps steps;
    VEC(Update) updates;
    VEC(Violation) violations;
    const Tensor **ends;    // by tensor index, those of rows that may be ragged; NULL if none are
    const Tensor *unrouted; // rows that have no route to a layout that they need
    VEC(sg_program)
    programs; // without a pipeline, one for each phase. Only lowering counts their steps

    // Of a pipeline. Once it is simulated, the timetable is in nanoseconds and bytes.
    Timetable timetable;
    VEC(Turn) turns;
    const Tensor
        *misplaced; // a stored tensor that its pin, or its updates, keep from a stage that needs it

    // For an eager framework, which recomputes and cuts into stages by itself: the plan before
    // those passes, and which of that plan's values are dropped.
    const struct Plan *expanded;
    const bool *drops;

    Totals totals;
    const Step *peak_step; // NULL in a plan without steps
    double gap; // the most by which it can be slower than the best plan, as a share; -1 if unknown
} Plan;

static inline int64_t value_bytes(const TensorValue *value) {
    return saturating_mul(value->layout->room, (int64_t)sg_dtype_size(value->tensor->dtype));
}

// Its result is its input's bytes under another shape, so it needs no kernel.
static inline bool step_is_view(const Step *step) {
    return step->op && step->op->call->rule->kind == SG_VIEW;
}

// So does a slice that only leaves out some of the ranks that hold a value, or respells it.
static inline bool step_keeps_bytes(const Step *step) {
    const Move *move = step->move;
    return move ? move->kind == SG_SLICE && move->from != move->to &&
                      (move->from->unplaced == move->to->unplaced || move->respells)
                : step_is_view(step);
}

// Its inputs, and then its outputs.
static inline TensorValue *step_operand(const Step *step, int i) {
    return i < step->input_count ? step->inputs[i] : step->outputs[i - step->input_count];
}

static inline bool step_is_kernel(const Step *step) {
    return step->op && step->op->call->rule->kind == SG_KERNEL;
}

// The name of the op whose technique an op's step is a part of; NULL if there is none.
static inline const char *step_within(const Step *step) {
    return step->op->within ? step->op->within->call->op_name : NULL;
}

static inline int64_t bytes_at_peak(const TensorValue *owner) {
    return saturating_mul(value_bytes(owner), owner->buffer->copies_at_peak);
}

static inline int step_runs(const Plan *plan, const Step *step) {
    return step->cadence == SG_EACH ? plan->graph->microbatches : 1;
}

// Whether it is the last step of its program.
static inline bool ends_program(Steps steps, size_t at) {
    return at + 1 == steps.count || steps.at[at + 1]->program != steps.at[at]->program;
}

// Whether it tells the runtime how many rows each rank has. Later steps rely on that, though they
// may not read its result.
static inline bool step_moves_ends(const Step *step) {
    const Layout *to = step->move ? step->move->to : NULL;
    return to && to->ragged && to->at[__builtin_ctz(to->ragged)].routing > SG_BY_GROUP;
}

static inline bool step_is_collective(const Step *step) {
    return step->move && !move_is_local(step->move->kind);
}
