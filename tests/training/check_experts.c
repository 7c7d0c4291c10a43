#include "cramped.h"
#include "roomy.h"
#include "suite.h"

#include <string.h>

enum { TOKENS = 14, WIDTH = 2, EXPERTS = 6, CHOICES = 2, BATCHES = 2 };

typedef enum Load { SPREAD, ONE_EXPERT, BAD_ENDS, BAD_KERNEL } Load;

static int64_t expert_of(Load load, int batch, int64_t token, int64_t choice) {
    return load == ONE_EXPERT ? 3 : (token * (batch + 1) + choice * choice * 3) % EXPERTS;
}

// Each expert multiplies by a number of its own.
static float gain_of(int64_t expert) {
    return (float)(1 << expert);
}

static float input_at(int64_t batch, int64_t token, int64_t i) {
    return (float)(batch * 100 + token * WIDTH + i + 1);
}

static int dispatch(const sg_call *call) {
    const int64_t *ids = call->inputs[1].data;
    float(*tokens)[WIDTH] = call->inputs[0].data, (*rows)[WIDTH] = call->outputs[0].data;
    int32_t *ends = call->outputs[1].data, row = 0;
    for (int expert = 0; expert < EXPERTS; ends[expert++] = row)
        for (int64_t i = 0; i < call->inputs[1].numel; i++)
            if (ids[i] == expert)
                memcpy(rows[row++], tokens[i / CHOICES], sizeof *rows);
    ends[1] += *(const Load *)call->user == BAD_ENDS ? 1000 : 0;
    return 0;
}

static int grouped_mm(const sg_call *call) {
    float(*rows)[WIDTH] = call->inputs[0].data, (*out)[WIDTH] = call->outputs[0].data;
    float(*weights)[WIDTH][WIDTH] = call->inputs[1].data;
    const int32_t *ends = call->inputs[2].data;
    int32_t row = 0;
    for (int64_t expert = 0; expert < call->inputs[2].numel; expert++)
        for (; row < ends[expert]; row++)
            for (int i = 0; i < WIDTH; i++)
                out[row][i] =
                    rows[row][0] * weights[expert][0][i] + rows[row][1] * weights[expert][1][i];
    return *(const Load *)call->user == BAD_KERNEL || row != call->outputs[0].shape[0];
}

static int combine(const sg_call *call) {
    const int64_t *ids = call->inputs[1].data;
    float(*rows)[WIDTH] = call->inputs[0].data, (*tokens)[WIDTH] = call->outputs[0].data;
    memset(tokens, 0, (size_t)call->outputs[0].numel * sizeof(float));
    for (int expert = 0, row = 0; expert < EXPERTS; expert++)
        for (int64_t i = 0; i < call->inputs[1].numel; row += ids[i++] == expert)
            for (int d = 0; ids[i] == expert && d < WIDTH; d++)
                tokens[i / CHOICES][d] += rows[row][d];
    return 0;
}

static int64_t global_at(const sg_operand *shard, int64_t local) {
    sg_indices held;
    sg_operand_indices(shard, 0, &held);
    return sg_indices_global(&held, local);
}

// Both plans number their tensors alike.
static void fill(sg_context *context, Load load) {
    sg_operand x = sg_shard(sg_view_of(context), ROOMY_X),
               w = sg_shard(sg_view_of(context), ROOMY_W);
    float(*weights)[WIDTH][WIDTH] = sg_data(context, ROOMY_W);
    for (int64_t expert = 0; expert < w.shape[0]; expert++)
        weights[expert][0][0] = weights[expert][1][1] = gain_of(global_at(&w, expert));
    for (int batch = 0; batch < BATCHES; batch++) {
        float *tokens = sg_microbatch_data(context, ROOMY_X, batch);
        int64_t *ids = sg_microbatch_data(context, ROOMY_IDS, batch);
        for (int64_t i = 0; i < x.shape[0] * WIDTH; i++)
            tokens[i] = input_at(batch, global_at(&x, i / WIDTH), i % WIDTH);
        for (int64_t i = 0; i < x.shape[0] * CHOICES; i++)
            ids[i] = expert_of(load, batch, global_at(&x, i / CHOICES), i % CHOICES);
    }
}

// Also adds up the rows that leave this rank for other ranks' experts.
static int count_wrong(sg_context *context, Load load, int64_t *away) {
    sg_operand y = sg_shard(sg_view_of(context), ROOMY_Y);
    int ranks = y.mesh->sizes[1], each = (EXPERTS + ranks - 1) / ranks, wrong = 0;
    for (int batch = 0; batch < BATCHES; batch++)
        for (int64_t row = 0; row < y.shape[0]; row++) {
            const float *got = (float *)sg_microbatch_data(context, ROOMY_Y, batch) + row * WIDTH;
            float gain = 0;
            for (int choice = 0; choice < CHOICES; choice++) {
                int64_t expert = expert_of(load, batch, global_at(&y, row), choice);
                gain += gain_of(expert);
                *away += expert / each != y.coords[1];
            }
            for (int i = 0; i < WIDTH; i++)
                wrong += got[i] != gain * gain * input_at(batch, global_at(&y, row), i);
        }
    return wrong;
}

// A rank sends the rows that go away and its ends, and gets as many rows back; and the reverse.
static int check_load(sg_context *context, Meter *meter, Load load) {
    int64_t away = 0, peers = sg_view_of(context)->plan->mesh.sizes[1] - 1;
    fill(context, load);
    meter->sent = meter->received = 0;
    int failures = CHECK(!sg_run(context), "%s", sg_message(context));
    failures += CHECK(!count_wrong(context, load, &away), "wrong results under load %d", load);
    int64_t least = 2 * (away * WIDTH * 4 + BATCHES * peers * EXPERTS * 4);
    failures += CHECK(meter->sent == meter->received && meter->sent >= least, "%d bytes sent",
                      (int)meter->sent);
    bool is_idle = load == ONE_EXPERT && sg_view_of(context)->coords[1] != 1;
    return failures + CHECK(!is_idle || meter->sent == least, "%d bytes sent, for %d",
                            (int)meter->sent, (int)least);
}

static int check_plan(const sg_transport *transport, const sg_plan *plan, bool is_plain) {
    static const sg_kernel kernels[] = {
        {"dispatch", dispatch, 0}, {"grouped_mm", grouped_mm, 0}, {"combine", combine, 0}};
    Meter meter;
    meter_init(&meter, transport);
    if (is_plain && transport->wait)
        meter_make_plain(&meter);
    Load fault = SPREAD;
    sg_error error;
    sg_context *context =
        sg_create(plan, &(sg_options){&meter.transport, kernels, 3, .user = &fault}, &error);
    if (CHECK(context && !sg_allocate(context), "%s",
              context ? sg_message(context) : error.message))
        return 1;
    int failures = check_load(context, &meter, SPREAD);
    if (plan == &roomy_plan) {
        failures += check_load(context, &meter, ONE_EXPERT);
    } else {
        // Only the first group's tokens crowd one expert.
        bool crowds = sg_view_of(context)->coords[0] == 0;
        fill(context, crowds ? ONE_EXPERT : SPREAD);
        failures += CHECK(sg_run(context) == (crowds ? SG_ERROR_CAPACITY : SG_ERROR_PEER) &&
                              strstr(sg_message(context), "`expert_capacity`"),
                          "an overflow gives: %s", sg_message(context));
    }
    for (Load load = BAD_ENDS; load <= BAD_KERNEL; load++) {
        fault = transport->rank == 2 ? load : SPREAD;
        fill(context, SPREAD);
        failures += CHECK(sg_run(context) == (fault ? SG_ERROR_KERNEL : SG_ERROR_PEER),
                          "fault %d gives: %s", load, sg_message(context));
    }
    fault = SPREAD;
    failures += check_load(context, &meter, SPREAD);
    sg_destroy(context);
    return failures + meter.breaches;
}

int check_experts(const sg_transport *transport, const char *path) {
    (void)path;
    int failures = 0;
    for (int variant = 0; variant < 4; variant++)
        failures += check_plan(transport, variant % 2 ? &cramped_plan : &roomy_plan, variant / 2);
    return failures;
}
