// What a context is made of.
#pragma once

#include "move.h"
#include "shardgen/context.h"

typedef struct Buffer {
    const Form *form;
    int memory;    // the buffer whose memory it uses: itself, or a state that it overwrites
    size_t offset; // in the arena, unless it is attached
    bool is_attached, is_refused, is_output;
    bool is_exposed; // model code has its address, so it or another context may have filled it
    char *data;
    size_t bytes;
} Buffer;

// An op. Time is counted in ops: moment g is after g of them, and before ops[g].
typedef struct Task {
    int step;
    const int *operands;
    sg_kernel_fn *kernel;
    uint64_t seed;
    int errands_before; // how many must have started
} Task;

// A step that the runtime carries out itself: a move, or the op `identity`.
typedef struct Errand {
    int step, tensor;
    const int *operands;
    MovePart *move;
    int earliest, due, latest; // it may start, must have started, must have finished
    int after;                 // the errand that writes what it reads; -1 if none does
    int next_of_tensor;        // -1 after the last
    bool touches_state;
    bool is_implicit; // model code need not ask for it
    size_t scratch;   // in the arena
} Errand;

typedef struct TensorSteps {
    int maker;        // the task that computes it; -1 if none does
    int first_errand; // -1 if it never moves
} TensorSteps;

typedef struct Subgroup {
    sg_group group;
    void *handle;
    struct Subgroup *next;
} Subgroup;

typedef enum RunState {
    RUN_IDLE,
    RUN_GOING,
    RUN_REFUSED, // sg_begin() failed; its error stands until sg_end()
} RunState;

typedef struct Run {
    RunState state;
    sg_status failure;
    int now;       // tasks done
    int started;   // errands
    bool is_open;  // tasks[now] was handed out
    int statement; // the tensor that sg_next() is working toward; -1 between statements

    // A ring of the errands under way.
    Flight flights[SG_MAX_IN_FLIGHT];
    int flying[SG_MAX_IN_FLIGHT];
    unsigned oldest, flight_count;
} Run;

struct sg_context {
    const sg_plan *plan;
    sg_options options;
    Site site;
    sg_view view;
    Pool pool;
    uint64_t fingerprint, run_count;
    sg_error error;
    bool is_broken; // the transport failed, and cannot be used again

    int64_t *sizes;
    bool *refused_sizes;
    int *resizable, resizable_count; // the states and parameters that have a run-time size
    Form *varying_forms;
    MovePart *moves;
    Subgroup *splits;

    Buffer *buffers;
    TensorSteps *tensors;
    Task *tasks;
    Errand *errands; // in the order that they start, which is the same on every rank
    int task_count, errand_count;

    Buffer arena; // `bytes` is what it was given
    size_t arena_bytes;
    void *allocation;

    Run run;
    sg_call call;
    sg_operand *call_operands;
};

static inline char *buffer_data(const sg_context *context, int buffer) {
    const Buffer *memory = &context->buffers[context->buffers[buffer].memory];
    return memory->is_attached ? memory->data : context->arena.data + memory->offset;
}

static inline const char *buffer_name(const sg_plan *plan, int buffer) {
    return plan->tensors[sg_buffer_tensor(plan, buffer)].name;
}

// An input, parameter or state.
static inline bool is_stored(const sg_plan *plan, int buffer) {
    return buffer < plan->tensor_count && plan->tensors[buffer].role != SG_COMPUTED;
}

// Records an error, which fails the run if there is one. In a run, only the first is kept.
#ifdef __GNUC__
__attribute__((format(printf, 3, 4)))
#endif
sg_status
sg_context_fail(sg_context *context, sg_status status, const char *format, ...);

// After a call to the transport, with what it returned. A problem stops the transport on all ranks.
sg_status sg_check_transport(sg_context *context, const char *problem);

// The stages of set-up. Each returns false when memory runs out.
bool sg_prepare_buffers(sg_context *context, Pool *scratch);
bool sg_prepare_schedule(sg_context *context, Pool *scratch);
bool sg_prepare_arena(sg_context *context, Pool *scratch);
sg_status sg_prepare_kernels(sg_context *context);
uint64_t sg_fingerprint(const sg_context *context);
uint64_t sg_form_hash(const Form *form);

// Whether every buffer and size is fit for a run.
sg_status sg_check_ready(sg_context *context);

// Tells all ranks of `status`, and checks that they are at the same point with the same plan and
// sizes.
typedef enum Occasion { AT_CREATE, AT_BEGIN, AT_END } Occasion;
sg_status sg_handshake(sg_context *context, Occasion occasion, sg_status status);

// Tells all ranks that this one will come to no more of the context's handshakes.
void sg_leave(sg_context *context);

// Errands start and finish in order. Errors go to the run.
void sg_start_errands(sg_context *context, int count);
void sg_finish_errands(sg_context *context, int count);

// Finishes those that must be over before the next task.
void sg_finish_overdue(sg_context *context);

void sg_observe(sg_context *context, const sg_call *call);
sg_status sg_check_adjustments(sg_context *context, const sg_step *step, unsigned honoured);
