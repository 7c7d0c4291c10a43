// Runs a plan on one rank.
//
//     sg_context *context = sg_create(&mlp_plan, &options, &error);
//     sg_attach(context, MLP_UP, up, sizeof up);   // any buffers of your own
//     sg_allocate(context);                        // the others
//     sg_run(context);
//     const float *y = sg_data(context, MLP_Y);
//
// Every rank must call sg_create(), sg_run(), sg_begin() and sg_end() together. An error on one
// rank is then an error on all, and none is left waiting. A rank may give up at any point by
// calling sg_destroy(). Nothing allocates after sg_allocate().
#ifndef SHARDGEN_CONTEXT_H
#define SHARDGEN_CONTEXT_H

#include "shardgen/query.h"
#include "shardgen/transport.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sg_context sg_context;

typedef struct sg_kernel {
    const char *op; // NULL: every op that has no kernel of its own
    sg_kernel_fn *run;
    unsigned adjustments; // the sg_adjustment bits that it honours; a step with others is an error
} sg_kernel;

// Start from all zeros.
typedef struct sg_options {
    const sg_transport *transport; // NULL for a mesh of one rank
    const sg_kernel *kernels;      // for sg_run(); views, such as `reshape`, need none
    size_t kernel_count;
    void *user; // becomes `sg_call.user`
    uint64_t seed;

    // Sees each step once its results are written. For a move, `op` is its kind.
    sg_kernel_fn *observe;

    // The most moves that are under way at once. 0: as many as the plan has; 1: none runs behind
    // ops.
    int overlap;

    // Ranks do not compare sizes and errors before and after each run, which on a GPU waits for the
    // stream. An error then stays on its rank, and sizes or buffers that differ can hang the rest.
    bool no_handshake;
} sg_options;

// NULL after an error. The plan and the transport must outlive the context.
sg_context *sg_create(const sg_plan *plan, const sg_options *options, sg_error *error);

// Until the other ranks have destroyed a context too, all that they create or run on this transport
// fails with SG_ERROR_PEER.
void sg_destroy(sg_context *context);

// Why the last call failed.
const char *sg_message(const sg_context *context);

// For queries. It follows the sizes that are bound.
const sg_view *sg_view_of(const sg_context *context);

// False when the transport keeps its buffers on a device.
bool sg_uses_host_memory(const sg_context *context);

// Gives the buffer of an input, parameter, state or output, in the transport's kind of memory.
// What it holds must be laid out for the sizes now bound. It can be replaced between runs.
sg_status sg_attach(sg_context *context, int tensor, void *data, size_t bytes);

// The arena holds all that steps compute.
size_t sg_arena_bytes(const sg_context *context);
sg_status sg_attach_arena(sg_context *context, void *data, size_t bytes);

// Allocates the arena and each input, parameter and state that is not attached; these start as 0.
sg_status sg_allocate(sg_context *context);

// The shard of an input, parameter, state or output; NULL for any other tensor, or before it has
// memory. An output lasts until the next run begins.
void *sg_data(const sg_context *context, int tensor);

// With `microbatches`, an input, or an output that each of them makes, holds their shards end to
// end. This gives one of them; of any other tensor, the one shard.
void *sg_microbatch_data(const sg_context *context, int tensor, int microbatch);

// Sets a run-time size, by its index in `sg_plan.sizes`, for the runs to come. It starts at `max`.
// It refuses a change that would scramble a state or parameter that is filled, by whatever means:
// one that has the size as a split dimension, or as any but its first.
sg_status sg_bind(sg_context *context, int size, int64_t value);

// The same without that check, for model code that refills its states, or that treats a rank's rows
// as slots of that rank. No byte of a state changes.
sg_status sg_bind_anew(sg_context *context, int size, int64_t value);

// Walks the whole schedule, calling the kernels.
sg_status sg_run(sg_context *context);

// The runs that have begun, on which `sg_call.seed` depends. sg_resume() sets it to go on where a
// checkpoint stopped. It must be the same on all ranks.
uint64_t sg_run_count(const sg_context *context);
sg_status sg_set_run_count(sg_context *context, uint64_t count);

// Or walk it from your own loop, one statement of the plan at a time:
//
//     sg_begin(context);
//     sg_move(context, MLP_X);
//     sg_move(context, MLP_UP);
//     for (const sg_call *call; (call = sg_next(context, MLP_H, 0));)
//         my_linear(call);
//     sg_move(context, MLP_H);
//     if (sg_end(context))
//         puts(sg_message(context));
//
// The first error sticks until sg_end(), so it is enough to check that.
sg_status sg_begin(sg_context *context);
sg_status sg_end(sg_context *context);

// A run with micro-batches has many passes, and the plan orders them:
//
//     for (sg_pass pass; sg_next_pass(context, &pass);)
//         if (pass.phase == SG_FORWARD)
//             my_forward_statements(context);
//         else
//             while ((call = sg_next(context, SG_EVERY, 0)))
//                 my_kernel(call);
//
// It is false after the last, or an error. Once it is called, sg_next() stops where a pass ends.
typedef struct sg_pass {
    sg_phase phase;
    int microbatch, stage;
} sg_pass;

bool sg_next_pass(sg_context *context, sg_pass *pass);

enum { SG_EVERY = -2 }; // in place of a tensor; -1 is what a look-up gives for none

// Runs those moves of a tensor that are due before the next op. There may be none, so code that
// names each statement's operands before it and its results after it suits any pins.
sg_status sg_move(sg_context *context, int tensor);

// The same, but it does not wait for an output to arrive.
sg_status sg_move_start(sg_context *context, int tensor);

// The next op of the statement that computes `tensor`, for you to run; NULL once it is computed,
// or after an error. Moves within the statement are made for you. `adjustments` as in sg_kernel.
const sg_call *sg_next(sg_context *context, int tensor, unsigned adjustments);

// Fails the run on every rank. Go on to sg_end().
void sg_fail(sg_context *context, const char *reason);

#ifdef __cplusplus
}
#endif
#endif
