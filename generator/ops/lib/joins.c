// Joining tensors along a dimension, and cutting one into pieces.
#include "ops/infer.h"
#include "ops/kernel.h"
#include "ops/library.h"
#include "ops/promote.h"

#include <inttypes.h>

// Relates dimension `dim` of the whole to that of its pieces, which are the ports from `first` on.
// Equal pieces make a product with a whole factor; unequal ones, a joined factor. If those follow
// run-time sizes, no placement names their ends, so they stay whole.
static void relate_pieces(Inference *in, int whole, int first, int dim, const Size *sizes,
                          int count) {
    const Size empty = fixed_size(0);
    Size common = empty, total = empty;
    int filled = 0;
    bool equal = true, varies = false;
    for (int i = 0; i < count; i++) {
        if (same_size(sizes[i], empty))
            continue;
        equal &= !filled++ || same_size(common, sizes[i]);
        varies |= sizes[i].varies != NULL;
        common = sizes[i];
        total = size_add(total, sizes[i]);
    }
    if (equal && filled > 1)
        attach(in, whole, dim, whole_factor(in, fixed_size(filled)));
    int shared = equal ? free_factor(in, common) : whole_factor(in, total);
    attach(in, whole, dim, shared);
    if (!equal && !varies)
        *factor_at(in, shared) = (Factor){total.value, .kind = FACTOR_JOINED, .part_count = filled};
    for (int i = 0; i < count; i++) {
        if (same_size(sizes[i], empty))
            continue;
        int factor = equal ? shared : whole_factor(in, sizes[i]);
        if (!equal && !varies)
            factor_at(in, factor)->kind = FACTOR_PART;
        attach(in, first + i, dim, factor);
    }
    for (int i = 0; i < count; i++)
        if (same_size(sizes[i], empty) && rank_of(in, first + i) == rank_of(in, whole))
            attach(in, first + i, dim, whole_factor(in, sizes[i]));
}

// PyTorch lets a tensor of shape [0] join any others.
static bool is_placeholder(const Inference *in, int port) {
    return rank_of(in, port) == 1 && same_size(size_of(in, port, 0), fixed_size(0));
}

// Attaches the frame to an input, but for dimension `skipped`.
static bool attach_others(Inference *in, int port, int model, const Frame *frame, int skipped) {
    if (rank_of(in, port) != frame->count)
        return refuse(in, "needs tensors with equally many dimensions");
    for (int d = 0; d < frame->count; d++) {
        if (d == skipped)
            continue;
        if (!need_same_size(in, size_of(in, model, d), size_of(in, port, d),
                            arena_format(in->arena, "dimension %d", d)))
            return false;
        attach(in, port, d, frame->factors[d]);
    }
    return true;
}

static Frame frame_without(Inference *in, int port, int skipped) {
    Frame frame = {.count = rank_of(in, port)};
    for (int d = 0; d < frame.count; d++)
        frame.factors[d] = d == skipped ? NO_FACTOR : free_factor(in, size_of(in, port, d));
    return frame;
}

static bool infer_cat(Inference *in) {
    int count = in->rule->input_count, model = 0, dim;
    if (!count)
        return refuse(in, "needs at least one tensor");
    while (model < count - 1 && is_placeholder(in, model))
        model++;
    if (!rank_of(in, model))
        return refuse(in, "cannot join tensors that have no dimensions");
    if (!read_dim(in, "dim", rank_of(in, model), &dim))
        return false;
    Frame frame = frame_without(in, model, dim);
    Size *sizes = NEW_ARRAY(in->arena, Size, count);
    for (int port = 0; port < count; port++) {
        if (!is_placeholder(in, port) && !attach_others(in, port, model, &frame, dim))
            return false;
        sizes[port] = is_placeholder(in, port) ? fixed_size(0) : size_of(in, port, dim);
    }
    define(in, "lengths", sizes_value(in->arena, sizes, count));
    int result = add_result(in, promoted_dtype(in, 0), &frame);
    pass(in, MOVES, 0, count);
    relate_pieces(in, result, 0, dim, sizes, count);
    return true;
}

static bool infer_stack(Inference *in) {
    int count = in->rule->input_count, dim;
    if (!count)
        return refuse(in, "needs at least one tensor");
    if (!read_dim(in, "dim", rank_of(in, 0) + 1, &dim))
        return false;
    Frame frame = frame_of(in, shape_of(in, 0));
    for (int port = 0; port < count; port++)
        if (!attach_others(in, port, 0, &frame, -1))
            return false;
    int result = add_result(in, promoted_dtype(in, 0), NULL);
    for (int d = 0; d <= frame.count; d++)
        add_dim(in, result,
                d == dim ? whole_factor(in, fixed_size(count)) : frame.factors[d - (d > dim)]);
    pass(in, MOVES, 0, count);
    return true;
}

// The whole is rows that start at `dim`, and each piece gives a run of every row.
static void move_pieces(KernelContext *ctx, const Array *whole, const Array *pieces, int count,
                        bool joins) {
    int64_t rows = 1, total = 0;
    for (int64_t d = int_argument(ctx->bound, "dim"); d--;)
        rows *= whole->dims[d];
    for (int i = 0; i < count; i++)
        total += pieces[i].numel;
    if (total != whole->numel) {
        ctx->error = "its shards differ in size";
        return;
    }
    double *next = whole->at;
    for (int64_t row = 0; row < rows; row++)
        for (const Array *piece = pieces; piece < pieces + count; piece++)
            for (int64_t length = piece->numel / rows, i = row * length; length--; i++, next++)
                *(joins ? next : &piece->at[i]) = joins ? piece->at[i] : *next;
}

static void join(KernelContext *ctx) {
    move_pieces(ctx, ctx->out, ctx->in, ctx->input_count, true);
}

static void cut(KernelContext *ctx) {
    move_pieces(ctx, ctx->in, ctx->out, ctx->bound->rule->result_count, false);
}

static bool need_few_pieces(Inference *in, int64_t count) {
    return count <= MOST_RESULTS ||
           refuse_as(in, TAG_LIMIT, "would pass the limit of %d results", MOST_RESULTS);
}

static bool read_cut_dim(Inference *in, int *dim) {
    in->bound->returns_list = true;
    return need_rank(in, "input", 1, SG_MAX_DIMS) && read_dim(in, "dim", rank_of(in, 0), dim);
}

static bool cut_into(Inference *in, int dim, const Size *sizes, int count) {
    Frame frame = frame_without(in, 0, dim);
    attach_others(in, 0, 0, &frame, dim);
    for (int i = 0; i < count; i++)
        add_result(in, dtype_of(in, 0), &frame);
    mark_view(in);
    relate_pieces(in, 0, 1, dim, sizes, count);
    return true;
}

// `count` pieces of `length`, the last ones as long as what is left.
static bool cut_evenly(Inference *in, int dim, Size length, int64_t count) {
    Size left = size_of(in, 0, dim);
    if (!need_few_pieces(in, count))
        return false;
    Size *sizes = NEW_ARRAY(in->arena, Size, count);
    for (int64_t i = 0; i < count; left = size_sub(left, sizes[i++])) {
        sizes[i] = size_at_most(left, length) ? left : length;
        if (!need_at_most(in, sizes[i], left))
            return false;
    }
    return cut_into(in, dim, sizes, (int)count);
}

static bool infer_split_evenly(Inference *in) {
    int dim;
    if (!read_cut_dim(in, &dim))
        return false;
    Size length = size_argument(in->bound, "split_size_or_sections"), size = size_of(in, 0, dim);
    if (length.value < (size.value > 0))
        return refuse(in, "cannot make pieces of size %" PRId64, length.value);
    int64_t count = size.value ? ceil_div(size.value, length.value) : 1;
    // There must be as many pieces at every run-time size.
    Size before_last = size_mul(length, fixed_size(count - 1));
    return (count == 1 || need_at_most(in, size_add(before_last, fixed_size(1)), size)) &&
           need_at_most(in, size, size_add(before_last, length)) &&
           cut_evenly(in, dim, length, count);
}

static bool infer_split(Inference *in) {
    const Value *lengths = argument(in->bound, "split_size_or_sections");
    int dim;
    if (!read_cut_dim(in, &dim) || !need_few_pieces(in, (int64_t)lengths->list.count))
        return false;
    Size *sizes = NEW_ARRAY(in->arena, Size, lengths->list.count), total = fixed_size(0);
    for (size_t i = 0; i < lengths->list.count; i++) {
        sizes[i] = value_size(lengths->list.at[i]);
        if (sizes[i].value < 0)
            return refuse(in, "cannot make a piece of size %" PRId64, sizes[i].value);
        if (!need_at_most(in, fixed_size(0), sizes[i]))
            return false;
        total = size_add(total, sizes[i]);
    }
    Size size = size_of(in, 0, dim);
    if (!same_size(total, size) || !lengths->list.count)
        return refuse_as(in, total.value == size.value && size.value ? TAG_UNSUPPORTED : TAG_SHAPE,
                         "needs sizes that add up to %s, not %s", size_spelling(in->arena, size),
                         size_spelling(in->arena, total));
    return cut_into(in, dim, sizes, (int)lengths->list.count);
}

static bool infer_chunk(Inference *in) {
    int dim;
    int64_t chunks = int_argument(in->bound, "chunks");
    if (chunks < 1)
        return refuse(in, "needs at least one chunk, not %" PRId64, chunks);
    if (!read_cut_dim(in, &dim))
        return false;
    Size size = size_of(in, 0, dim), length = fixed_size(ceil_div(size.value, chunks));
    if (!size.varies)
        return cut_evenly(in, dim, length,
                          size.value ? ceil_div(size.value, length.value) : chunks);
    return (size_divide(size, fixed_size(chunks), &length) || need_fixed(in, size)) &&
           cut_evenly(in, dim, length, chunks);
}

// Into a number of pieces that differ by at most one, or at the given indices.
static bool infer_tensor_split(Inference *in) {
    const Value *where = argument(in->bound, "indices_or_sections");
    bool at_indices = where->kind == VALUE_LIST;
    int64_t count = at_indices ? (int64_t)where->list.count + 1 : where->integer;
    int dim;
    if (count < 1)
        return refuse(in, "needs at least one section, not %" PRId64, count);
    if (!read_cut_dim(in, &dim) || !need_fixed(in, size_of(in, 0, dim)) ||
        !need_few_pieces(in, count))
        return false;
    Size *sizes = NEW_ARRAY(in->arena, Size, count);
    int64_t size = size_of(in, 0, dim).value;
    for (int64_t i = 0, start = 0; i < count; start += sizes[i++].value) {
        int64_t end = !at_indices      ? start + size / count + (i < size % count)
                      : i == count - 1 ? size
                                       : clamped_index(where->list.at[i].integer, size);
        if (end < start)
            return refuse_as(in, TAG_UNSUPPORTED, "needs indices that do not decrease");
        sizes[i].value = end - start;
    }
    return cut_into(in, dim, sizes, (int)count);
}

static bool infer_unbind(Inference *in) {
    int dim;
    if (!read_cut_dim(in, &dim) || !need_fixed(in, size_of(in, 0, dim)) ||
        !need_few_pieces(in, size_of(in, 0, dim).value))
        return false;
    if (!size_of(in, 0, dim).value)
        return refuse(in, "would have no results");
    Frame frame = frame_without(in, 0, dim), rest = {0};
    attach_others(in, 0, 0, &frame, dim);
    for (int d = 0; d < frame.count; d++)
        if (d != dim)
            rest.factors[rest.count++] = frame.factors[d];
    for (int64_t i = size_of(in, 0, dim).value; i--;)
        add_result(in, dtype_of(in, 0), &rest);
    mark_view(in);
    return true;
}

// `vstack`, `hstack` and `dstack` widen their tensors to `variant` dimensions and join them.
static bool infer_widened_cat(Inference *in) {
    static const char *const wideners[] = {NULL, "atleast_1d", "atleast_2d", "atleast_3d"};
    const Value *given = argument(in->bound, "tensors");
    Value *wide = arena_copy(in->arena, given->list.at, given->list.count * sizeof *wide);
    for (size_t i = 0; i < given->list.count; i++)
        if (wide[i].tensor->shape->dim_count < in->variant &&
            !APPLY(in->builder, &wide[i], wideners[in->variant], wide[i]))
            return false;
    int dim = in->variant == 3 ? 2 : in->variant == 1 && given->list.count && rank_of(in, 0) > 1;
    Value list = {.kind = VALUE_LIST, .list = {wide, given->list.count}};
    return APPLY(in->builder, &in->answer, "cat", list, int_value(dim));
}

static bool infer_column_stack(Inference *in) {
    const Value *given = argument(in->bound, "tensors");
    Value *columns = arena_copy(in->arena, given->list.at, given->list.count * sizeof *columns);
    for (Value *each = columns; each < columns + given->list.count; each++)
        while (each->tensor->shape->dim_count < 2)
            if (!APPLY(in->builder, each, "unsqueeze", *each, int_value(-1)))
                return false;
    return APPLY(in->builder, &in->answer, "cat", list_value(columns, given->list.count),
                 int_value(1));
}

#include "ops/lib/joins.inc"
