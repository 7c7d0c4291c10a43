// Taking a range of a dimension, and padding one.
#include "ops/infer.h"
#include "ops/kernel.h"

#include <inttypes.h>

// Reads `dim`, `start`, `end` and `step`. The frame is that of the slice: a dimension that is not
// taken in full stays whole.
static bool frame_slice(Inference *in, Frame *frame) {
    int dim;
    if (!need_rank(in, "input", 1, SG_MAX_DIMS) || !read_dim(in, "dim", rank_of(in, 0), &dim))
        return false;
    int64_t step = int_argument(in->bound, "step"), start = int_argument(in->bound, "start");
    const Value *last = argument(in->bound, "end");
    Size size = size_of(in, 0, dim);
    Size end = last->kind == VALUE_NONE ? size : (Size){last->integer, last->varies};
    if (step < 1)
        return refuse(in, "needs a positive `step`, not %" PRId64, step);
    *frame = frame_input(in, 0);
    bool leading = start == 0 && step == 1;
    if (leading && (same_size(end, size) || (!end.varies && end.value >= size.value))) {
        define(in, "first", int_value(0));
        return true;
    }
    // A run-time size can only end a slice from the start; only the last element of one is sure.
    bool last_only = start == -1 && !end.varies && end.value >= size.value;
    bool first_only = start == 0 && same_size(end, fixed_size(1));
    if (!(last_only || first_only || need_fixed(in, size)) ||
        (!(leading && end.value <= size.value) && !need_fixed(in, end)))
        return false;
    int64_t first = clamped_index(start, size.value);
    int64_t length = ceil_div(max_of(clamped_index(end.value, size.value) - first, 0), step);
    define(in, "first", int_value(last_only ? -1 : first));
    frame_mark(in, frame, 1u << dim, FACTOR_WHOLE, SG_COMPLETE, 0);
    frame->factors[dim] = whole_factor(in, end.varies ? end : fixed_size(length));
    return true;
}

static bool infer_slice(Inference *in) {
    Frame frame;
    if (!frame_slice(in, &frame))
        return false;
    add_result(in, dtype_of(in, 0), &frame);
    mark_view(in);
    return true;
}

static bool infer_narrow(Inference *in) {
    int dim;
    if (!need_rank(in, "input", 1, SG_MAX_DIMS) || !read_dim(in, "dim", rank_of(in, 0), &dim))
        return false;
    Value end = *argument(in->bound, "length");
    int64_t size = size_of(in, 0, dim).value, start = int_argument(in->bound, "start");
    int64_t first = clamped_index(start, size);
    if (start < -size || start > size || end.integer < 0 || end.integer > size - first)
        return refuse(in, "cannot take %" PRId64 " of %" PRId64 " elements from %" PRId64 " on",
                      end.integer, size, start);
    end = size_value(size_add(value_size(end), fixed_size(first)));
    define(in, "end", end);
    define(in, "step", int_value(1));
    return infer_slice(in);
}

static bool infer_slice_scatter(Inference *in) {
    Frame frame;
    if (!frame_slice(in, &frame) || !attach_exactly(in, 1, &frame))
        return false;
    add_result_like(in, dtype_of(in, 0), 0);
    in->rule->in_place = true;
    return true;
}

static void move_slice(KernelContext *ctx, const Array *whole, const Array *part, bool reads) {
    int64_t dim = int_argument(ctx->bound, "dim"), step = int_argument(ctx->bound, "step");
    int64_t first = clamped_index(int_argument(ctx->bound, "first"), whole->dims[dim]);
    EACH_ELEMENT(at, part) {
        Cursor place = at;
        place.index[dim] = first + at.index[dim] * step;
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
    int64_t before[SG_MAX_DIMS], after[SG_MAX_DIMS];
    enum { CONSTANT, REFLECT, REPLICATE, CIRCULAR } mode;
} Padding;

static bool check_amounts(Inference *in, const Padding *padding, int dim, Size size) {
    int64_t before = padding->before[dim], after = padding->after[dim];
    int64_t most = max_of(before, after), least = min_of(before, after);
    if (!need_fixed(in, size))
        return false;
    if (least < -size.value || min_of(before, 0) + min_of(after, 0) < -size.value)
        return refuse(in, "cannot crop more than all %" PRId64 " elements of dimension %d",
                      size.value, dim);
    int64_t limits[] = {[CONSTANT] = INT64_MAX,
                        [REFLECT] = size.value - 1,
                        [REPLICATE] = size.value ? INT64_MAX : 0,
                        [CIRCULAR] = size.value + min_of(least, 0)};
    return most <= limits[padding->mode] ||
           refuse(in,
                  "cannot add %" PRId64 " elements to the %" PRId64 " of dimension %d in this mode",
                  most, size.value, dim);
}

static Padding *read_padding(Inference *in) {
    const Value *amounts = argument(in->bound, "pad");
    int rank = rank_of(in, 0);
    if (amounts->list.count % 2 || amounts->list.count > 2 * (size_t)rank) {
        refuse(in, "needs an even number of amounts in `pad`, at most %d, not %zu", 2 * rank,
               amounts->list.count);
        return NULL;
    }
    Padding *padding = NEW(in->arena, Padding);
    for (size_t i = 0; i < amounts->list.count; i++) {
        int64_t amount = amounts->list.at[i].integer;
        if (amount < -LARGEST_AMOUNT || amount > LARGEST_AMOUNT) {
            refuse_as(in, TAG_LIMIT, "takes amounts of at most 2^60");
            return NULL;
        }
        (i % 2 ? padding->after : padding->before)[(size_t)rank - 1 - i / 2] = amount;
    }
    padding->mode = argument_is(in->bound, "mode", "reflect")     ? REFLECT
                    : argument_is(in->bound, "mode", "replicate") ? REPLICATE
                    : argument_is(in->bound, "mode", "circular")  ? CIRCULAR
                                                                  : CONSTANT;
    in->bound->detail = padding;
    return padding;
}

// The variant is true for the gradient, which goes from the padded shape back.
static bool infer_pad(Inference *in) {
    const Padding *padding = read_padding(in);
    if (!padding)
        return false;
    bool has_value = flag_argument(in->bound, "value"), fills = false;
    if (has_value && padding->mode != CONSTANT)
        return refuse(in, "takes a `value` only in the mode \"constant\"");
    Frame frame = frame_input(in, 0);
    for (int d = 0; d < frame.count; d++) {
        if (!padding->before[d] && !padding->after[d])
            continue;
        Size size = size_of(in, 0, d);
        int64_t added = padding->before[d] + padding->after[d];
        size.value -= in->variant ? added : 0;
        if (size.value < 0)
            return refuse(in, "is given more padding than dimension %d has", d);
        if (!check_amounts(in, padding, d, size))
            return false;
        frame.factors[d] =
            whole_factor(in, fixed_size(in->variant ? size.value : size.value + added));
        fills |= padding->before[d] > 0 || padding->after[d] > 0;
    }
    add_result(in, dtype_of(in, 0), &frame);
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
    int64_t first = max_of(-padding->before[dim], 0);
    int64_t kept = size - first + min_of(padding->after[dim], 0);
    i -= padding->before[dim];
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
    EACH_ELEMENT(at, padded) {
        int64_t index[SG_MAX_DIMS];
        bool inside = true;
        for (int d = 0; d < padded->dim_count; d++) {
            index[d] = padded_source(ctx->bound->detail, d, at.index[d], plain->dims[d]);
            inside &= index[d] >= 0;
        }
        if (!backward)
            padded->at[at.flat] = inside ? *element_at(plain, index) : value;
        else if (inside)
            *element_at(plain, index) += padded->at[at.flat];
    }
}

#include "ops/lib/slices.inc"
