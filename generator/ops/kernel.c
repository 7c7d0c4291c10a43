#include "ops/kernel.h"

#include <string.h>

Array array_new(Arena *arena, sg_dtype dtype, int dim_count, const int64_t *dims) {
    Array array = {.dtype = dtype, .dim_count = dim_count, .numel = 1};
    for (int d = 0; d < SG_MAX_DIMS; d++) {
        array.dims[d] = array.global_dims[d] = d < dim_count ? dims[d] : 1;
        array.numel = saturating_mul(array.numel, array.dims[d]);
    }
    array.at = NEW_ARRAY(arena, double, array.numel);
    array.imaginary = sg_dtype_is_complex(dtype) ? NEW_ARRAY(arena, double, array.numel) : NULL;
    return array;
}

void array_fill(Array *array, double value) {
    for (int64_t i = 0; i < array->numel; i++)
        array->at[i] = value;
}

void start_sums(const KernelContext *ctx, Array *sums) {
    array_fill(sums, ctx->has_gaps && !ctx->has_no_terms ? NAN : 0);
}

double reduction_identity(sg_reduction reduction) {
    if (reduction == SG_MAX || reduction == SG_MIN)
        return reduction == SG_MAX ? -INFINITY : INFINITY;
    return reduction == SG_PROD || reduction == SG_ALL;
}

double combine(sg_reduction reduction, double so_far, double x) {
    switch (reduction) {
    case SG_MAX:
        return x > so_far || isnan(x) ? x : so_far;
    case SG_MIN:
        return x < so_far || isnan(x) ? x : so_far;
    case SG_PROD:
        return so_far * x;
    case SG_ALL:
        return so_far != 0 && x != 0;
    case SG_ANY:
        return so_far != 0 || x != 0;
    default:
        return so_far + x;
    }
}

int64_t whole_number(double x) {
    if (fabs(x) < 0x1p63)
        return (int64_t)x;
    return isnan(x) ? 0 : x < 0 ? INT64_MIN : INT64_MAX;
}

// An infinity, which is the identity of a maximum or minimum, becomes the type's extreme.
static double narrowed(double x, sg_dtype dtype) {
    if (dtype == SG_BOOL)
        return x != 0;
    double span = ldexp(1, 8 * (int)sg_dtype_size(dtype)), least = dtype == SG_U8 ? 0 : -span / 2;
    if (isinf(x))
        return x < 0 ? least : least + span - 1;
    x = trunc(x);
    return dtype == SG_I64 ? x : x - span * floor((x - least) / span);
}

void array_narrow(Array *array) {
    if (is_inexact(array->dtype))
        return;
    for (int64_t i = 0; i < array->numel; i++)
        if (!isnan(array->at[i]))
            array->at[i] = narrowed(array->at[i], array->dtype);
}

int64_t local_position(const Array *array, int dim, int64_t global) {
    int64_t low = 0, high = array->dims[dim];
    if (!array->positions[dim])
        return global < high ? global : -1;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (array->positions[dim][middle] < global)
            low = middle + 1;
        else
            high = middle;
    }
    return low < array->dims[dim] && array->positions[dim][low] == global ? low : -1;
}

Lanes lanes_of(const Array *array, int dim) {
    Lanes lanes = {1, array->dims[dim], 1};
    for (int d = 0; d < array->dim_count; d++) {
        lanes.count *= d == dim ? 1 : array->dims[d];
        lanes.stride *= d > dim ? array->dims[d] : 1;
    }
    return lanes;
}

const Array *input_named(const KernelContext *ctx, const char *name) {
    int port = port_of(ctx->bound, name);
    return port < 0 ? NULL : &ctx->in[port];
}

double counted_elements(const KernelContext *ctx) {
    const Rule *rule = ctx->bound->rule;
    bool *counted = NEW_ARRAY(ctx->arena, bool, rule->factors.count);
    int results = ctx->stage == ctx->stage_count - 1 ? rule->result_count : 0;
    double count = 1;
    for (int p = 0; p < rule->input_count + results; p++) {
        const Array *array = p < rule->input_count ? &ctx->in[p] : &ctx->out[p - rule->input_count];
        const int64_t *dims = ctx->adjustments & SG_ADJUST_COUNT ? array->global_dims : array->dims;
        for (int d = 0; d < array->dim_count; d++) {
            const RuleDim *dim = &rule->ports.at[p].dims[d];
            if (dim->count != 1 || counted[dim->factors[0]] ||
                !(rule->factors.at[dim->factors[0]].adjustments & SG_ADJUST_COUNT))
                continue;
            counted[dim->factors[0]] = true;
            count *= (double)dims[d];
        }
    }
    return count;
}

void kernel_copy(KernelContext *ctx) {
    if (ctx->in->numel != ctx->out->numel)
        ctx->error = "its shards differ in size";
    else
        memcpy(ctx->out->at, ctx->in->at, (size_t)ctx->in->numel * sizeof(double));
}

void kernel_broadcast(KernelContext *ctx) {
    EACH_ELEMENT(at, ctx->out)
    ctx->out->at[at.flat] = *broadcast_at(ctx->in, at.index, ctx->out->dim_count);
}
