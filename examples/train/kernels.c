// The ops of a training step, in f32, on a rank's own shards. Any of these may be empty, even a
// scalar's, so each kernel goes by the sizes that it is given.
#include "kernels.h"

#include <math.h>
#include <string.h>

static const float *input(const sg_call *call, int index) {
    return call->inputs[index].data;
}

static float *zeroed_result(const sg_call *call) {
    return memset(call->outputs[0].data, 0, (size_t)call->outputs[0].numel * sizeof(float));
}

static const sg_arg *argument(const sg_call *call, const char *name) {
    const sg_arg *arg = call->args;
    while (strcmp(arg->name, name) != 0)
        arg++;
    return arg;
}

// An argument that is a number in the plan, or a scalar tensor.
static float scalar(const sg_call *call, const char *name, float otherwise) {
    const sg_arg *arg = argument(call, name);
    if (arg->kind == SG_ARG_TENSORS)
        return *input(call, (int)arg->integer);
    return arg->kind == SG_ARG_NONE ? otherwise : (float)arg->real;
}

#define ELEMENTWISE(name, expression)                                                              \
    static int name(const sg_call *call) {                                                         \
        float *y = call->outputs[0].data;                                                          \
        for (int64_t i = 0; i < call->outputs[0].numel; i++)                                       \
            y[i] = (expression);                                                                   \
        return 0;                                                                                  \
    }
#define X(index) input(call, index)[i]

static float sigmoid(float x) {
    return 1 / (1 + expf(-x));
}

ELEMENTWISE(add_tensors, X(0) + X(1))
ELEMENTWISE(divide, X(0) / scalar(call, "other", 1))
ELEMENTWISE(full_like, scalar(call, "fill_value", 0))
ELEMENTWISE(square_root, sqrtf(X(0)))
ELEMENTWISE(silu, X(0) * sigmoid(X(0)))
ELEMENTWISE(silu_backward, X(0) * sigmoid(X(1)) * (1 + X(1) * sigmoid(-X(1))))
ELEMENTWISE(clip_scale, fminf(1, scalar(call, "max_norm", 1) / (X(0) + 1e-6F)))

// The one number that the plan adds is the 1 that counts the optimizer's steps.
static int add(const sg_call *call) {
    if (call->input_count == 2)
        return add_tensors(call);
    const int64_t *step = call->inputs[0].data;
    int64_t *next = call->outputs[0].data;
    if (call->outputs[0].numel)
        *next = *step + (call->first_summand ? argument(call, "other")->integer : 0);
    return 0;
}

// How far apart a matrix's elements are along the index `letter`; 0 if it has no such index.
static int64_t stride(const sg_operand *matrix, const char *letters, char letter) {
    return letters[0] == letter ? matrix->shape[1] : letters[1] == letter;
}

// Any product of two matrices, such as "ik,jk->ij".
static int product(const sg_call *call, const char *equation) {
    const sg_operand *a = &call->inputs[0], *b = &call->inputs[1];
    const char *of_a = equation, *of_b = equation + 3, *of_y = equation + 7;
    int summed = strchr(of_y, of_a[0]) ? 1 : 0;
    int64_t ai = stride(a, of_a, of_y[0]), bi = stride(b, of_b, of_y[0]);
    int64_t aj = stride(a, of_a, of_y[1]), bj = stride(b, of_b, of_y[1]);
    int64_t ak = stride(a, of_a, of_a[summed]), bk = stride(b, of_b, of_a[summed]);
    float *y = call->outputs[0].data;
    for (int64_t i = 0; i < call->outputs[0].shape[0]; i++) {
        for (int64_t j = 0; j < call->outputs[0].shape[1]; j++) {
            const float *left = input(call, 0) + i * ai + j * aj;
            const float *right = input(call, 1) + i * bi + j * bj;
            float sum = 0;
            for (int64_t k = 0; k < a->shape[summed]; k++)
                sum += left[k * ak] * right[k * bk];
            *y++ = sum;
        }
    }
    return 0;
}

static int linear(const sg_call *call) {
    return product(call, "ik,jk->ij");
}

static int einsum(const sg_call *call) {
    const char *equation = argument(call, "equation")->string;
    return strlen(equation) == strlen("ik,jk->ij") ? product(call, equation) : 1;
}

// A token whose row another rank holds gives zeros, and the plan adds up the ranks' results.
static int embedding(const sg_call *call) {
    const int32_t *tokens = call->inputs[0].data;
    float *y = zeroed_result(call);
    int64_t width = call->inputs[1].shape[1];
    sg_indices rows;
    sg_operand_indices(&call->inputs[1], 0, &rows);
    for (int64_t t = 0; t < call->inputs[0].numel; t++)
        for (int64_t i = 0, row = sg_indices_local(&rows, tokens[t]); row >= 0 && i < width; i++)
            y[t * width + i] = input(call, 1)[row * width + i];
    return 0;
}

static int embedding_backward(const sg_call *call) {
    const int32_t *tokens = call->inputs[1].data;
    float *table = zeroed_result(call);
    int64_t width = call->outputs[0].shape[1];
    sg_indices rows;
    sg_operand_indices(&call->outputs[0], 0, &rows);
    for (int64_t t = 0; t < call->inputs[1].numel; t++)
        for (int64_t i = 0, row = sg_indices_local(&rows, tokens[t]); row >= 0 && i < width; i++)
            table[row * width + i] += input(call, 0)[t * width + i];
    return 0;
}

// The summed loss, and its gradient. Where the classes are split it runs in three stages: the first
// two give this rank's share of a row's statistics, and later ones find all ranks' among the
// inputs.
static int cross_entropy(const sg_call *call) {
    int first = (int)argument(call, "input")->integer; // after the gradient, if there is one
    const sg_operand *logits = &call->inputs[first];
    const int32_t *targets = call->inputs[first + 1].data;
    bool is_last = call->stage + 1 == call->stage_count;
    float *y = zeroed_result(call);
    sg_indices classes;
    sg_operand_indices(logits, 1, &classes);
    for (int64_t row = 0, count = classes.count; row < logits->shape[0]; row++) {
        const float *x = input(call, first) + row * count;
        int64_t target = sg_indices_local(&classes, targets[row]);
        float largest = call->stage > 0 ? input(call, first + 2)[row] : -INFINITY;
        for (int64_t i = 0; i < count; i++)
            largest = fmaxf(largest, x[i]);
        float sums[3] = {0, target >= 0 ? 1 : 0, target >= 0 ? x[target] - largest : 0};
        for (int64_t i = 0; i < count; i++)
            sums[0] += expf(x[i] - largest);
        if (call->stage == 2)
            memcpy(sums, input(call, first + 3) + 3 * row, sizeof sums);

        if (!is_last && call->stage == 0)
            y[row] = largest;
        else if (!is_last)
            memcpy(y + 3 * row, sums, sizeof sums);
        else if (!first)
            *y += logf(sums[0]) - sums[2];
        for (int64_t i = 0; is_last && first && i < count; i++)
            y[row * count + i] =
                *input(call, 0) * (expf(x[i] - largest) / sums[0] - (i == target ? 1.0F : 0));
    }
    return 0;
}

static int sum_of_squares(const sg_call *call) {
    float *sum = zeroed_result(call);
    for (int64_t i = 0; i < call->inputs[0].numel; i++)
        *sum += X(0) * X(0);
    return 0;
}

// The parameter and its two moments are updated in place.
static int adamw(const sg_call *call) {
    if (!call->outputs[0].numel)
        return 0;
    float *w = call->outputs[0].data, *m = call->outputs[1].data, *v = call->outputs[2].data;
    float lr = scalar(call, "lr", 0), decay = scalar(call, "weight_decay", 0);
    float beta1 = scalar(call, "beta1", 0), beta2 = scalar(call, "beta2", 0);
    float scale = scalar(call, "scale", 1), eps = scalar(call, "eps", 0);
    float step = (float)(*(const int64_t *)call->inputs[4].data + 1);
    float bias1 = 1 - powf(beta1, step), bias2 = 1 - powf(beta2, step);
    for (int64_t i = 0; i < call->outputs[0].numel; i++) {
        float grad = X(1) * scale;
        m[i] = beta1 * m[i] + (1 - beta1) * grad;
        v[i] = beta2 * v[i] + (1 - beta2) * grad * grad;
        w[i] = w[i] * (1 - lr * decay) - lr * m[i] / bias1 / (sqrtf(v[i] / bias2) + eps);
    }
    return 0;
}

const sg_kernel train_kernels[] = {
    {"adamw", adamw, 0},
    {"add", add, SG_ADJUST_ONCE},
    {"clip_scale", clip_scale, 0},
    {"cross_entropy", cross_entropy, SG_ADJUST_MASK | SG_ADJUST_STAGES},
    {"cross_entropy_backward", cross_entropy, SG_ADJUST_MASK | SG_ADJUST_STAGES},
    {"div", divide, 0},
    {"einsum", einsum, 0},
    {"embedding", embedding, SG_ADJUST_MASK},
    {"embedding_backward", embedding_backward, SG_ADJUST_MASK},
    {"full_like", full_like, 0},
    {"linear", linear, 0},
    {"silu", silu, 0},
    {"silu_backward", silu_backward, 0},
    {"sqrt", square_root, 0},
    {"sum_of_squares", sum_of_squares, 0},
};
const size_t train_kernel_count = sizeof train_kernels / sizeof *train_kernels;
