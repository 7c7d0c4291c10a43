// The training loop. It knows the plan's inputs and its loss, and nothing of its mesh or pins.
#include "loop.h"

#include "data.h"
#include "kernels.h"
#include "train.h"

#include <math.h>
#include <shardgen/checkpoint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { STEPS = 300, WARM_UP = 10, SAVE_EVERY = 100 };
enum { ROWS = TRAIN_TOKENS_GLOBAL_0, LENGTH = TRAIN_TOKENS_GLOBAL_1 };

// It rises in a line, and falls along a cosine.
static float learning_rate(uint64_t step) {
    return 0.01F * fminf(1, (float)(step + 1) / WARM_UP) *
           (1 + cosf(3.14159265F * (float)step / STEPS)) / 2;
}

static void give(sg_context *context, int tensor, int microbatch, const void *whole, size_t bytes) {
    const sg_view *view = sg_view_of(context);
    sg_extract(view, tensor, whole, bytes, sg_microbatch_data(context, tensor, microbatch),
               sg_local_bytes(view, tensor), NULL);
}

// The step alone decides the examples, so they go on where they stopped.
static void feed(sg_context *context, uint64_t step) {
    uint64_t example = step * (uint64_t)train_plan.microbatches * ROWS;
    float lr = learning_rate(step);
    for (int microbatch = 0; microbatch < train_plan.microbatches; microbatch++) {
        int32_t tokens[ROWS][LENGTH], targets[ROWS];
        for (int row = 0; row < ROWS; row++)
            targets[row] = data_example(example++, tokens[row], LENGTH);
        give(context, TRAIN_TOKENS, microbatch, tokens, sizeof tokens);
        give(context, TRAIN_TARGETS, microbatch, targets, sizeof targets);
        give(context, TRAIN_LR, microbatch, &lr, sizeof lr);
    }
}

static sg_status start(sg_context *context, const char *path, sg_error *error) {
    if (access(path, F_OK) != 0) {
        data_initialize(context);
        return SG_OK;
    }
    sg_checkpoint *checkpoint = sg_checkpoint_open(path, error);
    sg_status status = checkpoint ? sg_resume(checkpoint, context, NULL, error) : error->status;
    sg_checkpoint_close(checkpoint);
    return status;
}

static sg_status run_steps(sg_context *context, const char *path, uint64_t last, sg_error *error) {
    sg_status status = sg_allocate(context);
    if (status)
        return sg_error_set(error, status, "%s", sg_message(context));
    status = start(context, path, error);
    while (!status && sg_run_count(context) < last) {
        feed(context, sg_run_count(context));
        if ((status = sg_run(context)))
            return sg_error_set(error, status, "%s", sg_message(context));
        uint64_t step = sg_run_count(context);
        if (sg_owns_shard(sg_view_of(context), TRAIN_LOSS))
            printf("step %3d  loss %.6f\n", (int)step, *(float *)sg_data(context, TRAIN_LOSS));
        if (step % SAVE_EVERY == 0 || step == last)
            status = sg_save(context, path, NULL, error);
    }
    return status;
}

int train(const sg_transport *transport, void *argv) {
    char **arguments = argv, *end = "";
    long last = arguments[1] && arguments[2] ? strtol(arguments[2], &end, 10) : STEPS;
    if (!arguments[1] || *end || last < 1 || last > STEPS) {
        if (!transport->rank)
            fprintf(stderr, "usage: %s CHECKPOINT [STEP, up to %d]\n", arguments[0], STEPS);
        return 2;
    }
    sg_options options = {transport, train_kernels, .kernel_count = train_kernel_count};
    sg_error error;
    sg_context *context = sg_create(&train_plan, &options, &error);
    bool failed = !context || run_steps(context, arguments[1], (uint64_t)last, &error);
    if (failed)
        fprintf(stderr, "train: rank %d: %s\n", transport->rank, error.message);
    sg_destroy(context);
    return failed;
}
