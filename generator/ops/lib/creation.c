// Ops that make a tensor from its shape, and the queries that definitions use.
#include "ops/infer.h"
#include "ops/kernel.h"
#include "ops/promote.h"

#include <inttypes.h>
#include <stdlib.h>

static bool infer_full(Inference *in) {
    Shape shape;
    if (!read_shape(in, "size", 0, &shape))
        return false;
    const Value *value = argument(in->bound, "fill_value");
    if (value->kind == VALUE_NONE)
        define(in, "fill_value", int_value(in->variant));
    Frame frame = frame_of(in, &shape);
    add_result(in,
               read_dtype(in, value->kind == VALUE_NONE ? in->builder->default_dtype
                                                        : dtype_of_number(in, value)),
               &frame);
    return true;
}

static void fill(KernelContext *ctx) {
    array_fill(ctx->out, number_argument(ctx->bound, "fill_value"));
}

// A result whose elements depend on where they are.
static bool add_placed(Inference *in, sg_dtype dtype, const Shape *shape) {
    Frame frame = frame_of(in, shape);
    frame_mark(in, &frame, ~0u, FACTOR_FREE, SG_COMPLETE, SG_ADJUST_POSITION);
    add_result(in, read_dtype(in, dtype), &frame);
    return true;
}

// The length of a range that has a run-time size at either end.
static bool count_varying(Inference *in, Size *length) {
    const Value *given[] = {argument(in->bound, "start"), argument(in->bound, "end"),
                            argument(in->bound, "step")};
    Size sizes[3], culprit = value_size(*given[value_varies(*given[1]) != NULL]);
    for (int i = 0; i < 3; i++) {
        sizes[i] = (Size){0, value_varies(*given[i])};
        if (given[i]->kind != VALUE_NONE && !value_whole(*given[i], &sizes[i].value))
            return need_fixed(in, culprit);
    }
    int64_t step = sizes[2].value;
    if (!step || step == INT64_MIN)
        return refuse(in, "cannot take a `step` of %" PRId64, step);
    Size low = sizes[step < 0], high = sizes[step > 0];
    Size span = size_add(size_sub(high, low), fixed_size(llabs(step) - 1));
    return need_at_most(in, low, high) &&
           (size_floor_divide(span, llabs(step), length) || need_fixed(in, culprit));
}

static bool infer_arange(Inference *in) {
    const Value *first = argument(in->bound, "start"), *end = argument(in->bound, "end");
    if (!is_given(in->bound, "step"))
        define(in, "step", int_value(1));
    double start = number_argument(in->bound, "start"), step = number_argument(in->bound, "step");
    double count = ceil((number_of(end) - start) / step);
    Size length = fixed_size(0);
    if (value_varies(*end) || value_varies(*first)) {
        if (!count_varying(in, &length))
            return false;
    } else if (!(count >= 0) || isinf(count) || (count == 0 && number_of(end) != start)) {
        return refuse(in, "cannot get from %g to %g in steps of %g", start, number_of(end), step);
    } else {
        length.value = whole_number(count);
    }
    bool real = end->kind == VALUE_REAL || first->kind == VALUE_REAL ||
                argument(in->bound, "step")->kind == VALUE_REAL;
    return add_placed(in, real ? floating_dtype(in, SG_I64) : SG_I64,
                      &(Shape){1, {length.value}, {length.varies}});
}

static bool infer_linspace(Inference *in) {
    int64_t steps = int_argument(in->bound, "steps");
    if (steps < 0)
        return refuse(in, "needs `steps` that is not negative");
    return add_placed(in, floating_dtype(in, SG_I64), &(Shape){.dim_count = 1, .dims = {steps}});
}

// The ends of a `linspace` may follow run-time sizes, so only now is its step known.
static void count_up(KernelContext *ctx) {
    double start = number_argument(ctx->bound, "start"), step = number_argument(ctx->bound, "step");
    if (is_given(ctx->bound, "steps"))
        step = (number_argument(ctx->bound, "end") - start) /
               (double)max_of(int_argument(ctx->bound, "steps") - 1, 1);
    for (int64_t i = 0; i < ctx->out->numel; i++)
        ctx->out->at[i] = start + step * (double)global_position(ctx->out, 0, i);
}

static bool infer_eye(Inference *in) {
    const Value *rows = argument(in->bound, "n");
    const Value *columns = is_given(in->bound, "m") ? argument(in->bound, "m") : rows;
    if (least_size(value_size(*rows)) < 0 || least_size(value_size(*columns)) < 0)
        return refuse(in, "needs sizes that are not negative");
    return add_placed(
        in, in->builder->default_dtype,
        &(Shape){2, {rows->integer, columns->integer}, {rows->varies, columns->varies}});
}

static void eye(KernelContext *ctx) {
    EACH_ELEMENT(at, ctx->out)
    ctx->out->at[at.flat] =
        global_position(ctx->out, 0, at.index[0]) == global_position(ctx->out, 1, at.index[1]);
}

static bool infer_size(Inference *in) {
    const Shape *shape = argument(in->bound, "input")->tensor->shape;
    int dim;
    if (!is_given(in->bound, "dim")) {
        in->answer = shape_value(in->arena, shape);
        return true;
    }
    if (!read_dim(in, "dim", shape->dim_count, &dim))
        return false;
    in->answer = size_value(size_in(shape, dim));
    return true;
}

// It reads its input only for where the shard lies.
static bool infer_positions(Inference *in) {
    unsigned dims;
    Frame frame = frame_input(in, 0);
    if (!read_dims(in, "dim", frame.count, &dims))
        return false;
    frame_mark(in, &frame, dims, FACTOR_FREE, SG_COMPLETE, SG_ADJUST_POSITION);
    for (int d = 0; d < frame.count; d++)
        frame.factors[d] = has_bit(dims, d) ? frame.factors[d] : NO_FACTOR;
    add_result(in, SG_I64, &frame);
    return true;
}

static void positions(KernelContext *ctx) {
    unsigned dims = dims_argument(ctx->bound, "dims");
    EACH_ELEMENT(at, ctx->out) {
        int64_t flat = 0;
        for (int d = 0; d < ctx->in->dim_count; d++)
            if (has_bit(dims, d))
                flat = flat * ctx->in->global_dims[d] + global_position(ctx->in, d, at.index[d]);
        ctx->out->at[at.flat] = (double)flat;
    }
}

#include "ops/lib/creation.inc"
