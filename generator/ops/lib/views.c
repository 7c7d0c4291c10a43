// Ops that cast, reorder or repeat the elements of one tensor.
#include "ops/infer.h"
#include "ops/kernel.h"
#include "ops/lib/elementwise.h"
#include "ops/library.h"

#include <inttypes.h>

static bool infer_cast(Inference *in) {
    Frame frame = frame_input(in, 0);
    add_result(in, read_dtype(in, dtype_of(in, 0)), &frame);
    mark_view(in);
    in->rule->in_place = true;
    in->rule->is_free = flag_argument(in->bound, "fused");
    in->rule->kind = dtype_of(in, 0) == dtype_of(in, 1) ? SG_VIEW : SG_KERNEL;
    return true;
}

// Dimension `d` of the result is dimension `order[d]` of the input.
static bool permute_by(Inference *in, const int64_t *order) {
    Frame frame = frame_input(in, 0);
    int result = add_result(in, dtype_of(in, 0), NULL);
    int64_t inverse[SG_MAX_DIMS];
    for (int d = 0; d < frame.count; d++) {
        add_dim(in, result, frame.factors[order[d]]);
        inverse[order[d]] = d;
    }
    define(in, "order", ints_value(in->arena, order, frame.count));
    define(in, "inverse", ints_value(in->arena, inverse, frame.count));
    mark_view(in);
    return true;
}

static bool infer_permute(Inference *in) {
    int64_t order[SG_MAX_DIMS];
    int count;
    if (!read_dim_list(in, "dims", rank_of(in, 0), order, &count))
        return false;
    if (count != rank_of(in, 0))
        return refuse(in, "needs %d `dims`, not %d", rank_of(in, 0), count);
    return permute_by(in, order);
}

static bool infer_transpose(Inference *in) {
    int64_t order[SG_MAX_DIMS] = {0, 1, 2, 3, 4, 5, 6, 7};
    int a, b;
    if (!read_dim(in, "dim0", rank_of(in, 0), &a) || !read_dim(in, "dim1", rank_of(in, 0), &b))
        return false;
    order[a] = b, order[b] = a;
    return permute_by(in, order);
}

static bool infer_t(Inference *in) {
    return need_rank(in, "input", 0, 2) && permute_by(in, (int64_t[]){rank_of(in, 0) == 2, 0});
}

static bool infer_movedim(Inference *in) {
    int64_t from[SG_MAX_DIMS], to[SG_MAX_DIMS], order[SG_MAX_DIMS];
    int rank = rank_of(in, 0), count, to_count;
    if (!read_dim_list(in, "source", rank, from, &count) ||
        !read_dim_list(in, "destination", rank, to, &to_count))
        return false;
    if (count != to_count)
        return refuse(in, "needs `source` and `destination` of one length");
    unsigned moved = 0, placed = 0;
    for (int i = 0; i < count; i++) {
        order[to[i]] = from[i];
        moved |= 1u << from[i], placed |= 1u << to[i];
    }
    for (int d = 0, next = 0; d < rank; d++) {
        while (has_bit(moved, next))
            next++;
        if (!has_bit(placed, d))
            order[d] = next++;
    }
    return permute_by(in, order);
}

static void permute(KernelContext *ctx) {
    const Value *order = argument(ctx->bound, "order")->list.at;
    EACH_ELEMENT(at, ctx->out) {
        int64_t index[SG_MAX_DIMS];
        for (int d = 0; d < ctx->out->dim_count; d++)
            index[order[d].integer] = at.index[d];
        ctx->out->at[at.flat] = *element_at(ctx->in, index);
    }
}

static bool infer_expand(Inference *in) {
    Shape shape;
    if (!read_shape(in, "size", -1, &shape))
        return false;
    int extra = shape.dim_count - rank_of(in, 0);
    for (int d = 0; d < shape.dim_count; d++) {
        if (!same_size(size_in(&shape, d), fixed_size(-1)))
            continue;
        if (d < extra)
            return refuse(in, "cannot take the size -1 for a new dimension");
        Size own = size_of(in, 0, d - extra);
        shape.dims[d] = own.value, shape.varies[d] = own.varies;
    }
    Frame frame = frame_of(in, &shape);
    add_result(in, dtype_of(in, 0), &frame);
    mark_view(in);
    return attach_frame(in, 0, rank_of(in, 0), &frame);
}

static bool infer_broadcast_tensors(Inference *in) {
    const Value *tensors = argument(in->bound, "tensors");
    Value *expanded = arena_copy(in->arena, tensors->list.at, tensors->list.count * sizeof(Value));
    Shape shape = {0};
    EACH (each, tensors->list)
        if (!broadcast_shapes(in, &shape, each->tensor->shape))
            return false;
    in->answer = list_value(expanded, tensors->list.count);
    for (Value *each = expanded; each < expanded + tensors->list.count; each++)
        if (!APPLY(in->builder, each, "expand", *each, shape_value(in->arena, &shape)))
            return false;
    return tensors->list.count || refuse(in, "needs at least one tensor");
}

// The variant tells whether `repeats` may be shorter than the shape, as in `tile`.
static bool infer_repeat(Inference *in) {
    Shape repeats;
    if (!read_shape(in, "repeats", 0, &repeats))
        return false;
    Frame frame = frame_input(in, 0);
    if (repeats.dim_count < frame.count && !in->variant)
        return refuse(in, "needs at least %d `repeats`", frame.count);
    int result = add_result(in, dtype_of(in, 0), NULL);
    for (int back = (int)max_of(repeats.dim_count, frame.count); back; back--) {
        Size times =
            back > repeats.dim_count ? fixed_size(1) : size_in(&repeats, repeats.dim_count - back);
        bool is_new = back > frame.count || is_one(size_of(in, 0, frame.count - back));
        int dim =
            add_dim(in, result,
                    is_one(times) ? NO_FACTOR : (is_new ? free_factor : whole_factor)(in, times));
        if (back <= frame.count && (is_one(times) || !is_new))
            attach(in, result, dim, frame.factors[frame.count - back]);
    }
    pass(in, MOVES, 0, 1);
    return true;
}

static void repeat(KernelContext *ctx) {
    int extra = ctx->out->dim_count - ctx->in->dim_count;
    EACH_ELEMENT(at, ctx->out) {
        int64_t index[SG_MAX_DIMS];
        for (int d = 0; d < ctx->in->dim_count; d++)
            index[d] = at.index[extra + d] % ctx->in->dims[d];
        ctx->out->at[at.flat] = *element_at(ctx->in, index);
    }
}

// Sums the copies, one dimension at a time. Those of a new dimension are summed as if broadcast.
static bool differentiate_repeat(Builder *builder, const Op *op, Tensor *grad, int input,
                                 Value *result) {
    const Shape *own = op->inputs.at[input]->shape, *all = grad->shape;
    *result = tensor_value(grad);
    for (int d = 0, dim = all->dim_count - own->dim_count; d < own->dim_count; d++, dim++) {
        Size sizes[] = {fixed_size(1), size_in(own, d)};
        if (is_one(sizes[1]) || !size_divide(size_in(all, dim), sizes[1], sizes) || is_one(*sizes))
            continue;
        if (!APPLY(builder, result, "unflatten", *result, int_value(dim),
                   sizes_value(builder->graph->arena, sizes, 2)) ||
            !APPLY(builder, result, "sum", *result, int_value(dim)))
            return false;
    }
    return true;
}

static bool infer_repeat_interleave(Inference *in) {
    int dim;
    int64_t repeats = int_argument(in->bound, "repeats");
    if (!need_rank(in, "input", 1, SG_MAX_DIMS) || !read_dim(in, "dim", rank_of(in, 0), &dim))
        return false;
    if (repeats < 0)
        return refuse(in, "cannot repeat %" PRId64 " times", repeats);
    Frame frame = frame_input(in, 0);
    int result = add_result(in, dtype_of(in, 0), &frame);
    if (repeats != 1)
        attach(in, result, dim, whole_factor(in, fixed_size(repeats)));
    pass(in, MOVES, 0, 1);
    return true;
}

static void repeat_interleave(KernelContext *ctx) {
    int64_t dim = int_argument(ctx->bound, "dim"), repeats = int_argument(ctx->bound, "repeats");
    EACH_ELEMENT(at, ctx->out) {
        Cursor from = at;
        from.index[dim] /= repeats;
        ctx->out->at[at.flat] = *element_at(ctx->in, from.index);
    }
}

static bool infer_flip(Inference *in) {
    int64_t dims[SG_MAX_DIMS];
    int count;
    if (!read_dim_list(in, "dims", rank_of(in, 0), dims, &count))
        return false;
    define(in, "dims", ints_value(in->arena, dims, rank_of(in, 0) ? count : 0));
    Frame frame = frame_input(in, 0);
    frame_mark(in, &frame, dims_argument(in->bound, "dims"), FACTOR_WHOLE, SG_COMPLETE, 0);
    add_result(in, dtype_of(in, 0), &frame);
    for (int i = 0; frame.count && i < count; i++)
        add_halo(in, frame.factors[dims[i]], 0, (int)dims[i],
                 (sg_halo){0, 0, 1, 1, .edges = SG_EDGES_FLIP});
    pass(in, MOVES, 0, 1);
    return true;
}

static void flip(KernelContext *ctx) {
    unsigned dims = dims_argument(ctx->bound, "dims");
    EACH_ELEMENT(at, ctx->out) {
        Cursor from = at;
        for (int d = 0; d < ctx->in->dim_count; d++)
            if (has_bit(dims, d))
                from.index[d] = local_position(ctx->in, d,
                                               ctx->in->global_dims[d] - 1 -
                                                   global_position(ctx->out, d, at.index[d]));
        ctx->out->at[at.flat] = *element_at(ctx->in, from.index);
    }
}

// Defines `turns`, the shift of every dimension, and `back`, the shifts that undo the call's.
static bool infer_roll(Inference *in) {
    const Value *shifts = argument(in->bound, "shifts"), *dims = argument(in->bound, "dims");
    if (shifts->list.count != dims->list.count || !dims->list.count)
        return refuse(in, "needs as many `shifts` as `dims`, and at least one");
    int64_t turns[SG_MAX_DIMS] = {0}, *back = NEW_ARRAY(in->arena, int64_t, dims->list.count);
    Frame frame = frame_input(in, 0);
    for (size_t i = 0; i < dims->list.count; i++) {
        int dim;
        if (!wrap_dim(in, "dims", dims->list.at[i].integer, frame.count, &dim))
            return false;
        Size size = size_of(in, 0, dim);
        int64_t shift =
            shifts->list.at[i].integer % (size.varies ? INT32_MAX : max_of(size.value, 1));
        turns[dim] += shift, back[i] = -shift;
        if (shift)
            frame_mark(in, &frame, 1u << dim, FACTOR_WHOLE, SG_COMPLETE, 0);
    }
    for (int d = 0; d < frame.count; d++)
        if (factor_at(in, frame.factors[d])->kind == FACTOR_WHOLE)
            add_halo(in, frame.factors[d], 0, d,
                     (sg_halo){-turns[d], -turns[d], 1, 1, .edges = SG_EDGES_WRAP});
    define(in, "turns", ints_value(in->arena, turns, SG_MAX_DIMS));
    define(in, "back", ints_value(in->arena, back, (int)dims->list.count));
    add_result(in, dtype_of(in, 0), &frame);
    pass(in, MOVES, 0, 1);
    return true;
}

static void roll(KernelContext *ctx) {
    const Value *turns = argument(ctx->bound, "turns")->list.at;
    EACH_ELEMENT(at, ctx->out) {
        int64_t index[SG_MAX_DIMS];
        for (int d = 0; d < ctx->in->dim_count; d++) {
            int64_t size = ctx->in->global_dims[d];
            int64_t from = global_position(ctx->out, d, at.index[d]) - turns[d].integer;
            index[d] = local_position(ctx->in, d, (from % size + size) % size);
        }
        ctx->out->at[at.flat] = *element_at(ctx->in, index);
    }
}

#include "ops/lib/views.inc"
