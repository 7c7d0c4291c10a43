// Taking a range of a dimension, and padding one.
#include "ops/infer.h"
#include "ops/kernel.h"

#include <inttypes.h>

// Where an end of a slice lies, as Python reads it. It must be so by one rule at all run-time
// sizes: counted from the front, counted from the back, or clamped.
static bool place_index(Inference *in, Size index, Size size, Size *place) {
    Size zero = fixed_size(0);
    if (index.value < 0) {
        *place = index.value <= -size.value ? zero : size_add(size, index);
        *place = size_at_most(*place, zero) ? zero : *place;
        return size_at_most(zero, *place) || need_at_most(in, size_sub(zero, index), size);
    }
    *place = size_at_most(size, index) ? size : index;
    return need_at_most(in, zero, index) && need_at_most(in, *place, size);
}

// Reads `dim`, `start`, `end` and `step`. The frame is that of the slice: a dimension that is not
// taken in full stays whole.
static bool frame_slice(Inference *in, Frame *frame) {
    int dim;
    if (!need_rank(in, "input", 1, SG_MAX_DIMS) || !read_dim(in, "dim", rank_of(in, 0), &dim))
        return false;
    int64_t step = int_argument(in->bound, "step");
    Size size = size_of(in, 0, dim), first, end = size, length = fixed_size(0);
    if (step < 1)
        return refuse(in, "needs a positive `step`, not %" PRId64, step);
    if (!place_index(in, size_argument(in->bound, "start"), size, &first) ||
        (is_given(in->bound, "end") &&
         !place_index(in, size_argument(in->bound, "end"), size, &end)))
        return false;
    if (size_at_most(first, end)) {
        length = size_sub(end, first);
        if (!length.varies)
            length.value = ceil_div(length.value, step);
        else if (!size_floor_divide(size_add(length, fixed_size(step - 1)), step, &length))
            return need_fixed(in, size_sub(end, first));
    } else if (!size_at_most(end, first)) {
        return need_at_most(in, first, end);
    }
    *frame = frame_input(in, 0);
    define(in, "first", size_value(first));
    if (same_size(first, fixed_size(0)) && same_size(end, size) && step == 1)
        return true;
    frame_mark(in, frame, 1u << dim, FACTOR_WHOLE, SG_COMPLETE, 0);
    frame->factors[dim] = whole_factor(in, length);
    return true;
}

// The result's shards need only the indices that they take from the input or, when it scatters,
// from the source.
static void add_slice_halo(Inference *in) {
    const Value *first = argument(in->bound, "first");
    int dim = (int)int_argument(in->bound, "dim"), source = in->rule->input_count - 1;
    int factor = in->rule->ports.at[source + 1].dims[dim].factors[0];
    sg_halo halo = {first->integer, first->integer, int_argument(in->bound, "step"), .divisor = 1};
    if (factor_at(in, factor)->kind != FACTOR_FREE && !first->varies)
        add_halo(in, factor, source, dim, source ? halo_inverse(halo) : halo);
}

// Each rank may also slice its own shard, as of a fused weight. The slice is port 1, whether it is
// taken or put.
static void add_own_slices(Inference *in) {
    const Value *first = argument(in->bound, "first");
    int dim = (int)int_argument(in->bound, "dim"),
        factor = in->rule->ports.at[0].dims[dim].factors[0];
    if (factor_at(in, factor)->kind == FACTOR_FREE || factor >= 64 || size_of(in, 0, dim).varies ||
        first->varies || argument(in->bound, "end")->varies || !in->rule->techniques.count)
        return;
    Technique technique = {.factors = UINT64_C(1) << factor};
    PUSH(in->arena, technique.tied,
         (TiedDim){1, dim, factor, .first = first->integer, int_argument(in->bound, "step")});
    PUSH(in->arena, in->rule->techniques, technique);
}

static bool infer_slice(Inference *in) {
    Frame frame;
    if (!frame_slice(in, &frame))
        return false;
    add_result(in, dtype_of(in, 0), &frame);
    add_slice_halo(in);
    add_own_slices(in);
    mark_view(in);
    return true;
}

static bool infer_narrow(Inference *in) {
    int dim;
    if (!need_rank(in, "input", 1, SG_MAX_DIMS) || !read_dim(in, "dim", rank_of(in, 0), &dim))
        return false;
    Size size = size_of(in, 0, dim), start = size_argument(in->bound, "start");
    Size length = size_argument(in->bound, "length");
    Size first = start.value < 0 ? size_add(size, start) : start, end = size_add(first, length);
    if (!size.varies && !start.varies && !length.varies &&
        (first.value < 0 || length.value < 0 || end.value > size.value))
        return refuse(in, "cannot take %" PRId64 " of %" PRId64 " elements from %" PRId64 " on",
                      length.value, size.value, start.value);
    if (!need_at_most(in, fixed_size(0), first) || !need_at_most(in, first, end) ||
        !need_at_most(in, end, size))
        return false;
    define(in, "end", size_value(end));
    define(in, "step", int_value(1));
    return infer_slice(in);
}

static bool infer_slice_scatter(Inference *in) {
    Frame frame;
    if (!frame_slice(in, &frame) || !attach_exactly(in, 1, &frame))
        return false;
    add_result_like(in, dtype_of(in, 0), 0);
    add_slice_halo(in);
    add_own_slices(in);
    in->rule->in_place = in->rule->writes_part = true;
    return true;
}

static void move_slice(KernelContext *ctx, const Array *whole, const Array *part, bool reads) {
    int64_t dim = int_argument(ctx->bound, "dim"), step = int_argument(ctx->bound, "step");
    int64_t first = int_argument(ctx->bound, "first");
    EACH_ELEMENT(at, part) {
        Cursor place = at;
        int64_t index = first + global_position(part, (int)dim, at.index[dim]) * step;
        place.index[dim] = local_position(whole, (int)dim, index);
        if (place.index[dim] < 0)
            continue;
        double *element = element_at(whole, place.index);
        *(reads ? &part->at[at.flat] : element) = reads ? *element : part->at[at.flat];
    }
}

static void slice(KernelContext *ctx) {
    move_slice(ctx, ctx->in, ctx->out, true);
}

static void slice_scatter(KernelContext *ctx) {
    kernel_copy(ctx);
    move_slice(ctx, ctx->out, &ctx->in[1], false);
}

static const int64_t LARGEST_AMOUNT = (int64_t)1 << 60; // so that sizes cannot overflow

typedef struct Padding {
    Size before[SG_MAX_DIMS], after[SG_MAX_DIMS];
    enum { CONSTANT, REFLECT, REPLICATE, CIRCULAR } mode;
} Padding;

static Padding padding_of(const BoundCall *bound, int rank) {
    Padding padding = {.mode = argument_is(bound, "mode", "reflect")     ? REFLECT
                               : argument_is(bound, "mode", "replicate") ? REPLICATE
                               : argument_is(bound, "mode", "circular")  ? CIRCULAR
                                                                         : CONSTANT};
    const Value *amounts = argument(bound, "pad");
    for (size_t i = 0; i < amounts->list.count; i++)
        (i % 2 ? padding.after : padding.before)[(size_t)rank - 1 - i / 2] =
            value_size(amounts->list.at[i]);
    return padding;
}

static bool check_list(Inference *in) {
    const Value *amounts = argument(in->bound, "pad");
    int rank = rank_of(in, 0);
    if (amounts->list.count % 2 || amounts->list.count > 2 * (size_t)rank)
        return refuse(in, "needs an even number of amounts in `pad`, at most %d, not %zu", 2 * rank,
                      amounts->list.count);
    EACH (amount, amounts->list)
        if (least_size(value_size(*amount)) < -LARGEST_AMOUNT || amount->integer > LARGEST_AMOUNT)
            return refuse_as(in, TAG_LIMIT, "takes amounts of at most 2^60");
    return true;
}

// A run-time size must leave room when it is least.
static bool check_amounts(Inference *in, const Padding *padding, int dim, Size size) {
    Size before = padding->before[dim], after = padding->after[dim];
    Size left[] = {size_add(size, before), size_add(size, after),
                   size_add(size, size_add(before, after))};
    bool varies = size.varies || before.varies || after.varies;
    Tag tag = varies ? TAG_UNSUPPORTED : TAG_SHAPE;
    int64_t room = least_size(size), most = max_of(before.value, after.value);
    for (size_t i = 0; i < COUNT_OF(left); i++)
        if (least_size(left[i]) < 0) {
            refuse_as(in, tag, "cannot crop more than all %s elements of dimension %d",
                      size_spelling(in->arena, size), dim);
            return varies && diag_help_bounds(in->builder->diag);
        }
    int64_t limits[] = {[CONSTANT] = INT64_MAX,
                        [REFLECT] = room - 1,
                        [REPLICATE] = room ? INT64_MAX : 0,
                        [CIRCULAR] =
                            room + min_of(min_of(least_size(before), least_size(after)), 0)};
    return most <= limits[padding->mode] ||
           refuse_as(in, tag,
                     "cannot add %" PRId64 " elements to the %" PRId64
                     " of dimension %d in this mode",
                     most, room, dim);
}

// `padded` is the port that has the padding, of the op's two.
static void add_pad_halo(Inference *in, const Padding *padding, int padded, int dim) {
    static const sg_edges edges[] = {[CONSTANT] = SG_EDGES_DROP,
                                     [REFLECT] = SG_EDGES_REFLECT,
                                     [REPLICATE] = SG_EDGES_CLAMP,
                                     [CIRCULAR] = SG_EDGES_WRAP};
    int64_t before = padding->before[dim].value, after = least_size(padding->after[dim]);
    if ((before || after) && !padding->before[dim].varies &&
        (padding->mode != CIRCULAR || min_of(before, after) >= 0))
        add_halo(in, in->rule->ports.at[padded].dims[dim].factors[0], !padded, dim,
                 (sg_halo){-before, -before, 1, 1, .edges = edges[padding->mode]});
}

// The variant is true for the gradient, which goes from the padded shape back.
static bool infer_pad(Inference *in) {
    if (!check_list(in))
        return false;
    const Padding given = padding_of(in->bound, rank_of(in, 0)), *padding = &given;
    bool has_value = flag_argument(in->bound, "value"), fills = false;
    if (has_value && padding->mode != CONSTANT)
        return refuse(in, "takes a `value` only in the mode \"constant\"");
    Frame frame = frame_input(in, 0);
    for (int d = 0; d < frame.count; d++) {
        Size before = padding->before[d], after = padding->after[d];
        if (same_size(before, fixed_size(0)) && same_size(after, before))
            continue;
        Size added = size_add(before, after);
        Size size = in->variant ? size_sub(size_of(in, 0, d), added) : size_of(in, 0, d);
        if (least_size(size) < 0)
            return refuse_as(in, size.varies ? TAG_UNSUPPORTED : TAG_SHAPE,
                             "is given more padding than dimension %d has", d);
        if (!check_amounts(in, padding, d, size))
            return false;
        frame.factors[d] = whole_factor(in, in->variant ? size : size_add(size, added));
        fills |= before.value > 0 || after.value > 0;
    }
    add_result(in, dtype_of(in, 0), &frame);
    for (int d = 0; d < frame.count; d++)
        add_pad_halo(in, padding, !in->variant, d);
    in->bound->carried = !in->variant;
    if (in->variant)
        pass(in, LINEAR, 0, 1);
    else if (fills && padding->mode == CONSTANT)
        pass(in, MONOTONE | (has_value ? 1 << SG_AVG : LINEAR), 0, 1);
    else
        pass(in, MOVES, 0, 1);
    return true;
}

// The index that position `i` of the padded dimension copies; -1 for the constant.
static int64_t padded_source(const Padding *padding, int dim, int64_t i, int64_t size) {
    int64_t first = max_of(-padding->before[dim].value, 0);
    int64_t kept = size - first + min_of(padding->after[dim].value, 0);
    i -= padding->before[dim].value;
    switch (padding->mode) {
    case REFLECT:
        return i < 0 ? -i : i >= size ? 2 * (size - 1) - i : i;
    case REPLICATE:
        return max_of(0, min_of(i, size - 1));
    case CIRCULAR:
        return first + (i - first + kept) % kept;
    default:
        return i < size ? max_of(i, -1) : -1;
    }
}

static void pad(KernelContext *ctx) {
    bool backward = ctx->bound->def->variant;
    const Array *padded = backward ? ctx->in : ctx->out, *plain = backward ? ctx->out : ctx->in;
    double value = number_argument(ctx->bound, "value");
    Padding padding = padding_of(ctx->bound, padded->dim_count);
    EACH_ELEMENT(at, padded) {
        int64_t index[SG_MAX_DIMS] = {0};
        bool inside = true;
        for (int d = 0; d < padded->dim_count; d++) {
            int64_t place = global_position(padded, d, at.index[d]);
            index[d] =
                local_position(plain, d, padded_source(&padding, d, place, plain->global_dims[d]));
            inside &= index[d] >= 0;
        }
        if (!backward)
            padded->at[at.flat] = inside ? *element_at(plain, index) : value;
        else if (inside)
            *element_at(plain, index) += padded->at[at.flat];
    }
}

#include "ops/lib/slices.inc"
