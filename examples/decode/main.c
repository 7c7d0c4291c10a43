// Decodes several steps while requests come and go: first on one rank, then sharded. The two plans
// come from one file, and share this program.
#include "kernels.h"
#include "sharded.h"
#include "unsharded.h"

#include <math.h>
#include <shardgen/threads.h>
#include <stdio.h>
#include <string.h>

enum { STEPS = 6, FEATURES = SHARDED_X_GLOBAL_1 };

// Requests take the first rows of the batch, and of the caches, which keep their contents.
static const int batches[STEPS] = {2, 3, 5, 5, 1, 4};

// A plan, with its header's ids.
typedef struct Model {
    const sg_plan *plan;
    int batch, x, position, y, weights[4];
} Model;

#define MODEL(plan, P)                                                                             \
    {                                                                                              \
        &(plan), P##_SIZE_B, P##_X, P##_POSITION, P##_Y, {                                         \
            P##_WQ, P##_WK, P##_WV, P##_WO                                                         \
        }                                                                                          \
    }

static const Model unsharded = MODEL(unsharded_plan, UNSHARDED),
                   sharded = MODEL(sharded_plan, SHARDED);

typedef float Results[STEPS][SHARDED_Y_GLOBAL_NUMEL];

static sg_status load_weights(sg_context *context, const Model *model) {
    const sg_view *view = sg_view_of(context);
    sg_status status = sg_allocate(context);
    for (int which = 0; !status && which < 4; which++) {
        float whole[SHARDED_WQ_GLOBAL_NUMEL];
        for (int i = 0; i < SHARDED_WQ_GLOBAL_NUMEL; i++)
            whole[i] = sinf((float)(i * i % 101 + which)) / 2;
        int tensor = model->weights[which];
        status = sg_extract(view, tensor, whole, sizeof whole, sg_data(context, tensor),
                            sg_local_bytes(view, tensor), NULL);
    }
    return status;
}

// A request that goes on reads its last output; a new one starts at position 0.
static void feed(sg_context *context, const Model *model, int step, Results results) {
    float *x = sg_data(context, model->x);
    int32_t *positions = sg_data(context, model->position);
    for (int row = 0; row < batches[step]; row++) {
        bool goes_on = step && row < batches[step - 1];
        positions[row] = goes_on ? positions[row] + 1 : 0;
        for (int i = row * FEATURES; i < (row + 1) * FEATURES; i++)
            x[i] = cosf(goes_on ? results[step - 1][i] + (float)i : (float)(i * step + i));
    }
}

static bool decode(const Model *model, const sg_transport *transport, Results results) {
    sg_options options = {transport, kernels, .kernel_count = KERNEL_COUNT};
    sg_error error;
    sg_context *context = sg_create(model->plan, &options, &error);
    bool ok = context && !load_weights(context, model);
    for (int step = 0; ok && step < STEPS; step++) {
        feed(context, model, step, results);
        ok = !sg_bind(context, model->batch, batches[step]) && !sg_run(context);
        if (ok)
            memcpy(results[step], sg_data(context, model->y),
                   sg_local_bytes(sg_view_of(context), model->y));
    }
    if (!ok)
        fprintf(stderr, "decode: %s\n", context ? sg_message(context) : error.message);
    sg_destroy(context);
    return ok;
}

static int run_rank(const sg_transport *transport, void *user) {
    float(*expected)[SHARDED_Y_GLOBAL_NUMEL] = user;
    Results results;
    bool ok = decode(&sharded, transport, results);
    for (int step = 0; ok && step < STEPS; step++) {
        for (int i = 0; i < batches[step] * FEATURES; i++)
            ok &= fabsf(results[step][i] - expected[step][i]) < 1e-4F;
        if (transport->rank == 0 || !ok)
            printf("step %d, batch of %d: y[0] = %+.4f, %s the unsharded run\n", step,
                   batches[step], results[step][0], ok ? "all of y matches" : "y DIFFERS from");
    }
    return !ok;
}

int main(void) {
    static Results expected;
    return !decode(&unsharded, NULL, expected) ||
           sg_threads_run(SHARDED_WORLD_SIZE, run_rank, expected) != 0;
}
