#include "kernels.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

static const float layer_norm_eps = 1e-5F;

static size_t bytes_of(int64_t floats) {
    return (size_t)floats * sizeof(float);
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
    float *y = call->outputs[0].data;
    int64_t width = call->inputs[0].shape[1];
    for (int64_t t = 0; t < call->inputs[0].shape[0]; t++, x += width, y += width) {
        float mean = 0, variance = 0;
        for (int64_t i = 0; i < width; i++)
            mean += x[i] / (float)width;
        for (int64_t i = 0; i < width; i++)
            variance += (x[i] - mean) * (x[i] - mean) / (float)width;
        float scale = 1 / sqrtf(variance + layer_norm_eps);
        for (int64_t i = 0; i < width; i++)
            y[i] = (x[i] - mean) * scale * gain[i] + bias[i];
    }
    return 0;
}

// y += x w, or x times the transpose of w. One row is a job for gemv, which does not repack w.
static void multiply(const sg_operand *x, const sg_operand *w, enum CBLAS_TRANSPOSE turn,
                     const sg_operand *y) {
    int rows = (int)y->shape[0], columns = (int)y->shape[1], depth = (int)x->shape[1];
    int w_rows = (int)w->shape[0], w_columns = (int)w->shape[1];
    if (rows == 1)
        cblas_sgemv(CblasRowMajor, turn == CblasTrans ? CblasNoTrans : CblasTrans, w_rows,
                    w_columns, 1, w->data, w_columns, x->data, 1, 1, y->data, 1);
    else
        cblas_sgemm(CblasRowMajor, CblasNoTrans, turn, rows, columns, depth, 1, x->data, depth,
                    w->data, w_columns, 1, y->data, columns);
}

static int addmm(const sg_call *call) {
    const sg_operand *y = &call->outputs[0];
    for (int64_t t = 0; t < y->shape[0]; t++)
        memcpy((float *)y->data + t * y->shape[1], call->inputs[0].data, bytes_of(y->shape[1]));
    multiply(&call->inputs[1], &call->inputs[2], CblasNoTrans, y);
    return 0;
}

static int linear(const sg_call *call) {
    memset(call->outputs[0].data, 0, bytes_of(call->outputs[0].numel));
    multiply(&call->inputs[0], &call->inputs[1], CblasTrans, &call->outputs[0]);
    return 0;
}

// The result may be the operand's own memory.
static int reshape(const sg_call *call) {
    if (call->outputs[0].data != call->inputs[0].data)
        memcpy(call->outputs[0].data, call->inputs[0].data, bytes_of(call->outputs[0].numel));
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
    reshape(call);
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

static int attend(const sg_call *call) {
    const float *q = call->inputs[0].data, *keys = call->inputs[1].data,
                *values = call->inputs[2].data;
    const int32_t *positions = call->inputs[3].data;
    float *y = call->outputs[0].data;
    int64_t size = call->inputs[0].shape[2], width = call->inputs[0].shape[1] * size;
    for (int64_t t = 0; t < call->inputs[0].shape[0]; t++, q += width, y += width)
        for (int64_t head = 0; head < width; head += size)
            attend_head(q + head, keys + head, values + head, positions[t] + 1, (int)size, width,
                        y + head);
    return 0;
}

const sg_kernel gpt2_kernels[] = {
    {"add", add, 0},
    {"addmm", addmm, 0},
    {"attend", attend, 0},
    {"embedding", embedding, SG_ADJUST_MASK},
    {"gelu", gelu, 0},
    {"index_copy", index_copy, 0},
    {"layer_norm", layer_norm, 0},
    {"linear", linear, 0},
    {"reshape", reshape, 0},
    {"split", split, 0},
};
const size_t gpt2_kernel_count = sizeof gpt2_kernels / sizeof *gpt2_kernels;
