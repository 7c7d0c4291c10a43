#include "kernels.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

static size_t bytes_of(int64_t floats) {
    return (size_t)floats * sizeof(float);
}

static double argument(const sg_call *call, const char *name, double otherwise) {
    for (int i = 0; i < call->arg_count; i++)
        if (strcmp(call->args[i].name, name) == 0)
            return call->args[i].real;
    return otherwise;
}

// A token whose row another rank holds gives zeros, and the plan adds up the ranks' results.
static int embedding(const sg_call *call) {
    const int32_t *tokens = call->inputs[0].data;
    const float *table = call->inputs[1].data;
    float *y = call->outputs[0].data;
    int64_t width = call->inputs[1].shape[1];
    sg_indices rows;
    sg_operand_indices(&call->inputs[1], 0, &rows);
    for (int64_t t = 0; t < call->inputs[0].numel; t++, y += width) {
        int64_t row = sg_indices_local(&rows, tokens[t]);
        if (row < 0)
            memset(y, 0, bytes_of(width));
        else
            memcpy(y, table + row * width, bytes_of(width));
    }
    return 0;
}

static int add(const sg_call *call) {
    const float *a = call->inputs[0].data, *b = call->inputs[1].data;
    float *y = call->outputs[0].data;
    for (int64_t i = 0; i < call->outputs[0].numel; i++)
        y[i] = a[i] + b[i];
    return 0;
}

static int mul(const sg_call *call) {
    const float *a = call->inputs[0].data, *b = call->inputs[1].data;
    float *y = call->outputs[0].data;
    for (int64_t i = 0; i < call->outputs[0].numel; i++)
        y[i] = a[i] * b[i];
    return 0;
}

static int silu(const sg_call *call) {
    const float *x = call->inputs[0].data;
    float *y = call->outputs[0].data;
    for (int64_t i = 0; i < call->outputs[0].numel; i++)
        y[i] = x[i] / (1 + expf(-x[i]));
    return 0;
}

static int gelu(const sg_call *call) {
    const float *x = call->inputs[0].data, root_two_over_pi = 0.7978845608F;
    float *y = call->outputs[0].data;
    for (int64_t i = 0; i < call->outputs[0].numel; i++)
        y[i] =
            0.5F * x[i] * (1 + tanhf(root_two_over_pi * (x[i] + 0.044715F * x[i] * x[i] * x[i])));
    return 0;
}

static int layer_norm(const sg_call *call) {
    const float *x = call->inputs[0].data, *gain = call->inputs[1].data,
                *bias = call->inputs[2].data;
    float *y = call->outputs[0].data, eps = (float)argument(call, "eps", 0);
    int64_t width = call->inputs[0].shape[1];
    for (int64_t t = 0; t < call->inputs[0].shape[0]; t++, x += width, y += width) {
        float mean = 0, variance = 0;
        for (int64_t i = 0; i < width; i++)
            mean += x[i] / (float)width;
        for (int64_t i = 0; i < width; i++)
            variance += (x[i] - mean) * (x[i] - mean) / (float)width;
        float scale = 1 / sqrtf(variance + eps);
        for (int64_t i = 0; i < width; i++)
            y[i] = (x[i] - mean) * scale * gain[i] + bias[i];
    }
    return 0;
}

static int rms_norm(const sg_call *call) {
    const float *x = call->inputs[0].data, *gain = call->inputs[1].data;
    float *y = call->outputs[0].data, eps = (float)argument(call, "eps", 0);
    int64_t width = call->inputs[0].shape[1];
    for (int64_t t = 0; t < call->inputs[0].shape[0]; t++, x += width, y += width) {
        float scale = 1 / sqrtf(cblas_sdot((int)width, x, 1, x, 1) / (float)width + eps);
        for (int64_t i = 0; i < width; i++)
            y[i] = x[i] * scale * gain[i];
    }
    return 0;
}

// Turns element i of each head with element i of its second half.
static int rope(const sg_call *call) {
    const int32_t *positions = call->inputs[1].data;
    const float *x = call->inputs[0].data, *frequencies = call->inputs[2].data;
    float *y = call->outputs[0].data;
    int64_t half = call->inputs[2].numel, width = call->inputs[0].shape[1] * 2 * half;
    for (int64_t t = 0; t < call->inputs[0].shape[0]; t++) {
        for (int64_t i = 0; i < half; i++) {
            float angle = (float)positions[t] * frequencies[i], c = cosf(angle), s = sinf(angle);
            for (int64_t at = t * width + i; at < (t + 1) * width; at += 2 * half) {
                y[at] = x[at] * c - x[at + half] * s;
                y[at + half] = x[at + half] * c + x[at] * s;
            }
        }
    }
    return 0;
}

// y = bias + x w, or x times the transpose of w. One row is a job for gemv, which does not repack
// w.
static int multiply(const sg_operand *x, const sg_operand *w, enum CBLAS_TRANSPOSE turn,
                    const sg_operand *bias, const sg_operand *y) {
    int rows = (int)y->shape[0], columns = (int)y->shape[1], depth = (int)x->shape[1];
    int w_rows = (int)w->shape[0], w_columns = (int)w->shape[1];
    memset(y->data, 0, bytes_of(y->numel));
    for (int64_t t = 0; bias && t < rows; t++)
        memcpy((float *)y->data + t * columns, bias->data, bytes_of(columns));
    if (!w->numel) // as on a rank that has no head
        return 0;
    if (rows == 1)
        cblas_sgemv(CblasRowMajor, turn == CblasTrans ? CblasNoTrans : CblasTrans, w_rows,
                    w_columns, 1, w->data, w_columns, x->data, 1, 1, y->data, 1);
    else
        cblas_sgemm(CblasRowMajor, CblasNoTrans, turn, rows, columns, depth, 1, x->data, depth,
                    w->data, w_columns, 1, y->data, columns);
    return 0;
}

static int addmm(const sg_call *call) {
    const sg_operand *in = call->inputs;
    return multiply(&in[1], &in[2], CblasNoTrans, &in[0], call->outputs);
}

static int linear(const sg_call *call) {
    const sg_operand *in = call->inputs;
    return multiply(&in[0], &in[1], CblasTrans, call->input_count > 2 ? &in[2] : NULL,
                    call->outputs);
}

// The last rows.
static int slice(const sg_call *call) {
    const sg_operand *x = call->inputs, *y = call->outputs;
    memcpy(y->data, (const float *)x->data + (x->numel - y->numel), bytes_of(y->numel));
    return 0;
}

// Of one row.
static int argmax(const sg_call *call) {
    const float *x = call->inputs[0].data;
    int64_t best = 0;
    for (int64_t i = 1; i < call->inputs[0].numel; i++)
        best = x[i] > x[best] ? i : best;
    *(int64_t *)call->outputs[0].data = best;
    return 0;
}

// Along dimension 1.
static int split(const sg_call *call) {
    const float *x = call->inputs[0].data;
    int64_t rows = call->inputs[0].shape[0];
    for (int64_t t = 0; t < rows; t++) {
        for (int part = 0; part < call->output_count; part++) {
            int64_t width = call->outputs[part].numel / rows;
            memcpy((float *)call->outputs[part].data + t * width, x, bytes_of(width));
            x += width;
        }
    }
    return 0;
}

// Along dimension 0. A cache is updated in place, so only the new rows are written.
static int index_copy(const sg_call *call) {
    const int32_t *positions = call->inputs[1].data;
    const float *rows = call->inputs[2].data;
    float *cache = call->outputs[0].data;
    int64_t width = call->outputs[0].numel / call->outputs[0].shape[0];
    if (cache != call->inputs[0].data)
        memcpy(cache, call->inputs[0].data, bytes_of(call->outputs[0].numel));
    for (int64_t t = 0; t < call->inputs[1].numel; t++)
        memcpy(cache + positions[t] * width, rows + t * width, bytes_of(width));
    return 0;
}

// One head of one token. The softmax is kept as a running maximum and total, and needs no buffer.
static void attend_head(const float *q, const float *keys, const float *values, int seen, int size,
                        int64_t stride, float *y) {
    float largest = -INFINITY, total = 0;
    memset(y, 0, bytes_of(size));
    for (int s = 0; s < seen; s++) {
        float score = cblas_sdot(size, q, 1, keys + s * stride, 1) / sqrtf((float)size);
        float peak = fmaxf(largest, score);
        float shrink = expf(largest - peak), weight = expf(score - peak);
        for (int i = 0; i < size; i++)
            y[i] = y[i] * shrink + values[s * stride + i] * weight;
        total = total * shrink + weight;
        largest = peak;
    }
    cblas_sscal(size, 1 / total, y, 1);
}

// Several query heads may share a KV head, which their global indices find.
static int attend(const sg_call *call) {
    const sg_operand *q = &call->inputs[0], *keys = &call->inputs[1], *values = &call->inputs[2];
    const int32_t *positions = call->inputs[3].data;
    int window = (int)argument(call, "WINDOW", INT32_MAX);
    int64_t size = q->shape[2], stride = keys->shape[1] * size;
    int64_t group = q->global_shape[1] / keys->global_shape[1];
    sg_indices heads, kv_heads;
    sg_operand_indices(q, 1, &heads);
    sg_operand_indices(keys, 1, &kv_heads);
    for (int64_t head = 0; head < heads.count; head++) {
        int64_t kv_head = sg_indices_local(&kv_heads, sg_indices_global(&heads, head) / group);
        for (int64_t t = 0; t < q->shape[0]; t++) {
            int seen = positions[t] < window ? positions[t] + 1 : window;
            int64_t at = (t * heads.count + head) * size;
            int64_t first = (positions[t] + 1 - seen) * stride + kv_head * size;
            attend_head((const float *)q->data + at, (const float *)keys->data + first,
                        (const float *)values->data + first, seen, (int)size, stride,
                        (float *)call->outputs[0].data + at);
        }
    }
    return 0;
}

const sg_kernel kernels[] = {
    {"add", add, 0},
    {"addmm", addmm, 0},
    {"argmax", argmax, 0},
    {"attend", attend, 0},
    {"embedding", embedding, SG_ADJUST_MASK},
    {"gelu", gelu, 0},
    {"index_copy", index_copy, 0},
    {"layer_norm", layer_norm, 0},
    {"linear", linear, 0},
    {"mul", mul, 0},
    {"rms_norm", rms_norm, 0},
    {"rope", rope, 0},
    {"silu", silu, 0},
    {"slice", slice, 0},
    {"split", split, 0},
};
const size_t kernel_count = sizeof kernels / sizeof *kernels;
