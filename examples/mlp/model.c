// Model code for mlp.yaml. It names tensors, but no layout and no collective, so it runs unchanged
// under any pins.
#include "model.h"

#include "kernels.h"
#include "mlp.h" // generated from the plan

#include <math.h>
#include <stdio.h>

static struct {
    float x[MLP_X_GLOBAL_NUMEL], up[MLP_UP_GLOBAL_NUMEL], down[MLP_DOWN_GLOBAL_NUMEL];
    float hidden[MLP_WIDE_GLOBAL_NUMEL], y[MLP_Y_GLOBAL_NUMEL];
} whole;

// Each rank's shards. The header gives the sizes of the largest.
static _Thread_local struct {
    float x[MLP_X_LOCAL_NUMEL], up[MLP_UP_LOCAL_NUMEL], down[MLP_DOWN_LOCAL_NUMEL];
    float expected_y[MLP_Y_LOCAL_NUMEL];
} mine;

static void make_up(float *values, int count, float scale) {
    for (int i = 0; i < count; i++)
        values[i] = scale * sinf((float)(i * i % 1009) + scale);
}

void model_prepare(void) {
    enum { B = MLP_X_GLOBAL_0, D = MLP_X_GLOBAL_1, F = MLP_UP_GLOBAL_0 };
    make_up(whole.x, MLP_X_GLOBAL_NUMEL, 1);
    make_up(whole.up, MLP_UP_GLOBAL_NUMEL, 0.2F);
    make_up(whole.down, MLP_DOWN_GLOBAL_NUMEL, 0.1F);
    linear(whole.hidden, whole.x, whole.up, B, D, F);
    gelu(whole.hidden, whole.hidden, MLP_WIDE_GLOBAL_NUMEL);
    linear(whole.y, whole.hidden, whole.down, B, F, D);
    add(whole.y, whole.x, whole.y, MLP_Y_GLOBAL_NUMEL);
}

static int call_linear(const sg_call *call) {
    const sg_operand *x = &call->inputs[0], *weight = &call->inputs[1];
    linear(call->outputs[0].data, x->data, weight->data, x->shape[0], x->shape[1],
           weight->shape[0]);
    return 0;
}

static int call_gelu(const sg_call *call) {
    gelu(call->outputs[0].data, call->inputs[0].data, call->outputs[0].numel);
    return 0;
}

static int call_add(const sg_call *call) {
    add(call->outputs[0].data, call->inputs[0].data, call->inputs[1].data, call->outputs[0].numel);
    return 0;
}

// The first way to use a plan: give the runtime a table of kernels, and call sg_run().
static const sg_kernel kernels[] = {
    {"linear", call_linear, 0}, {"gelu", call_gelu, 0}, {"add", call_add, 0}};

static void compute(sg_context *context, int result, sg_kernel_fn *kernel) {
    for (const sg_call *call; (call = sg_next(context, result, 0));)
        kernel(call);
    sg_move(context, result);
}

// The second way: keep your own loop, and ask for each tensor's moves by name. Where the pins need
// none, sg_move() does nothing; to leave out one that they need is an error.
static sg_status run_own_loop(sg_context *context) {
    sg_begin(context);
    sg_move(context, MLP_X);
    sg_move(context, MLP_UP);
    compute(context, MLP_WIDE, call_linear);
    compute(context, MLP_ACTIVE, call_gelu);
    sg_move(context, MLP_DOWN);
    compute(context, MLP_NARROW, call_linear);
    sg_move(context, MLP_X);
    compute(context, MLP_Y, call_add);
    return sg_end(context);
}

// A real model would read its shards from a checkpoint.
static bool load(sg_context *context, int tensor, const float *from, size_t from_bytes,
                 float *shard, size_t shard_bytes) {
    return !sg_extract(sg_view_of(context), tensor, from, from_bytes, shard, shard_bytes, NULL) &&
           !sg_attach(context, tensor, shard, shard_bytes);
}

static bool set_up(sg_context *context) {
    return load(context, MLP_X, whole.x, sizeof whole.x, mine.x, sizeof mine.x) &&
           load(context, MLP_UP, whole.up, sizeof whole.up, mine.up, sizeof mine.up) &&
           load(context, MLP_DOWN, whole.down, sizeof whole.down, mine.down, sizeof mine.down) &&
           !sg_extract(sg_view_of(context), MLP_Y, whole.y, sizeof whole.y, mine.expected_y,
                       sizeof mine.expected_y, NULL) &&
           !sg_allocate(context);
}

static bool matches(const sg_context *context, const char *how) {
    const sg_view *view = sg_view_of(context);
    const float *y = sg_data(context, MLP_Y);
    int64_t shape[SG_MAX_DIMS], count = sg_local_shape(view, MLP_Y, shape), close = 0;
    for (int64_t i = 0; i < count; i++)
        close += fabsf(y[i] - mine.expected_y[i]) < 1e-4F;
    printf("rank %d, %s: its %d x %d shard of y %s the unsharded result\n", view->rank, how,
           (int)shape[0], (int)shape[1], close == count ? "matches" : "DIFFERS from");
    return close == count;
}

int model_run(const sg_transport *transport, void *unused) {
    (void)unused;
    sg_options options = {transport, kernels, .kernel_count = sizeof kernels / sizeof *kernels};
    sg_error error;
    sg_context *context = sg_create(&mlp_plan, &options, &error);
    if (!context) {
        fprintf(stderr, "mlp: %s\n", error.message);
        return 1;
    }
    bool ok = set_up(context) && !sg_run(context) && matches(context, "kernel table") &&
              !run_own_loop(context) && matches(context, "own loop");
    if (!ok)
        fprintf(stderr, "mlp: failed. %s\n", sg_message(context));
    sg_destroy(context);
    return !ok;
}
