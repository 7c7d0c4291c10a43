#include "kernels.h"

#include "sharded.h"

#include <math.h>
#include <string.h>

// The rules keep these two dimensions whole.
enum { SLOTS = SHARDED_K_CACHE_GLOBAL_2, WIDTH = SHARDED_K_CACHE_GLOBAL_3 };

static float dot(const float *a, const float *b, int64_t count) {
    float sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static int linear(const sg_call *call) {
    const float *x = call->inputs[0].data, *weight = call->inputs[1].data;
    const sg_operand *y = &call->outputs[0];
    int64_t inputs = call->inputs[0].shape[1], outputs = y->shape[1];
    for (int64_t i = 0; i < y->numel; i++)
        ((float *)y->data)[i] =
            dot(x + i / outputs * inputs, weight + i % outputs * inputs, inputs);
    return 0;
}

// Where the plan writes the result over the cache, only one row per head is touched.
static int append(const sg_call *call) {
    const sg_operand *cache = &call->outputs[0];
    const float *rows = call->inputs[1].data;
    const int32_t *positions = call->inputs[2].data;
    if (cache->data != call->inputs[0].data)
        memcpy(cache->data, call->inputs[0].data, (size_t)cache->numel * sizeof *rows);
    for (int64_t head = 0; head < cache->shape[0] * cache->shape[1]; head++) {
        int64_t slot = head * SLOTS + positions[head / cache->shape[1]];
        memcpy((float *)cache->data + slot * WIDTH, rows + head * WIDTH, WIDTH * sizeof *rows);
    }
    return 0;
}

static void attend_head(float *y, const float *q, const float *keys, const float *values,
                        int64_t length) {
    float scores[SLOTS], largest = -INFINITY, total = 0;
    for (int64_t slot = 0; slot < length; slot++) {
        scores[slot] = dot(q, keys + slot * WIDTH, WIDTH) / sqrtf(WIDTH);
        largest = fmaxf(largest, scores[slot]);
    }
    for (int64_t slot = 0; slot < length; slot++)
        total += scores[slot] = expf(scores[slot] - largest);
    for (int64_t i = 0; i < WIDTH; i++) {
        y[i] = 0;
        for (int64_t slot = 0; slot < length; slot++)
            y[i] += scores[slot] / total * values[slot * WIDTH + i];
    }
}

static int attend(const sg_call *call) {
    const float *q = call->inputs[0].data, *keys = call->inputs[1].data;
    const float *values = call->inputs[2].data;
    const int32_t *positions = call->inputs[3].data;
    float *y = call->outputs[0].data;
    int64_t batch = call->inputs[1].shape[0], heads = call->inputs[1].shape[1];
    for (int64_t head = 0; head < batch * heads; head++)
        attend_head(y + head * WIDTH, q + head * WIDTH, keys + head * SLOTS * WIDTH,
                    values + head * SLOTS * WIDTH, positions[head / heads] + 1);
    return 0;
}

const sg_kernel kernels[KERNEL_COUNT] = {
    {"linear", linear, 0}, {"append", append, 0}, {"attend", attend, 0}};
