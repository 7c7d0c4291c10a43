// Gathers and scatters.
#include "ops/kernel.h"
#include "ops/lib/addressing.h"
#include "ops/library.h"
#include "ops/notation.h"

#include <inttypes.h>
#include <string.h>

// PyTorch takes a scalar table, or `gather`'s scalar index, as a vector of one element.
static bool apply_to_vectors(Inference *in, Value shape) {
    Argument *args = NEW_ARRAY(in->arena, Argument, in->bound->values.count), *arg = args;
    EACH (named, in->bound->values) {
        *arg = (Argument){.keyword = named->name, .value = named->value};
        bool is_scalar = named->first_input >= 0 && !rank_of(in, named->first_input);
        if (!strcmp(named->name, "size") && !named->value.list.count)
            arg->value = int_value(1);
        else if (is_scalar && !APPLY(in->builder, &arg->value, "atleast_1d", named->value))
            return false;
        arg++;
    }
    return op_apply(in->builder, in->bound->def, args, in->bound->values.count, in->source,
                    &in->answer) &&
           APPLY(in->builder, &in->answer, "reshape", in->answer, shape);
}

static bool infer_indexed(Inference *in) {
    const char *table = (in->variant & ACCESS) == SPREAD ? "size" : "input";
    int index = port_of(in->bound, "index");
    Shape shape;
    if (!read_shape(in, table, 0, &shape))
        return false;
    if (index >= 0 && shape.dim_count < 2 && (!shape.dim_count || !rank_of(in, index))) {
        bool picks = (in->variant & (ACCESS | STYLE)) == (READ | ALONG);
        return apply_to_vectors(in, shape_value(in->arena, picks ? shape_of(in, index) : &shape));
    }
    return infer_addressed(in, table, find_named(in->bound, "indices") ? "indices" : "index");
}

// A source may be longer than the index. `unused` and `cropped` are then the difference, as `pad`
// adds it and takes it away.
static bool infer_scatter(Inference *in) {
    int source = port_of(in->bound, "src"), rank = rank_of(in, 0);
    if (!infer_indexed(in))
        return false;
    if (source < 0) // then it does not matter which write is the last
        define(in, "marked_dim", *argument(in->bound, "dim"));
    if (in->answer.kind || source < 0 || shape_of(in, source) == shape_of(in, 1))
        return true;
    Size unused[2 * SG_MAX_DIMS] = {0}, cropped[2 * SG_MAX_DIMS] = {0};
    for (int d = 0, place = 2 * rank - 1; d < rank; d++, place -= 2) {
        unused[place] = size_sub(size_of(in, source, d), size_of(in, 1, d));
        cropped[place] = size_sub(fixed_size(0), unused[place]);
    }
    define(in, "unused", sizes_value(in->arena, unused, 2 * rank));
    define(in, "cropped", sizes_value(in->arena, cropped, 2 * rank));
    return true;
}

static bool infer_by_vector(Inference *in) {
    return need_rank(in, "index", 1, 1) && infer_indexed(in);
}

static bool infer_take_along(Inference *in) {
    Shape shapes[] = {*shape_of(in, 0), *shape_of(in, 1)};
    int dim, rank = rank_of(in, 0);
    if (!need_rank(in, "indices", rank, rank) || !read_dim(in, "dim", rank, &dim))
        return false;
    bool stretches = false;
    for (int d = 0; d < rank; d++) {
        Size a = size_of(in, 0, d), b = size_of(in, 1, d);
        if (d == dim || same_size(a, b))
            continue;
        if (!is_one(a) && !is_one(b))
            return need_same_size(in, a, b, "a size to broadcast");
        shape_set(&shapes[is_one(b)], d, is_one(b) ? a : b);
        stretches = true;
    }
    Value input = *argument(in->bound, "input"), indices = *argument(in->bound, "indices");
    if (!stretches)
        return infer_indexed(in);
    return APPLY(in->builder, &input, "expand", input, shape_value(in->arena, &shapes[0])) &&
           APPLY(in->builder, &indices, "expand", indices, shape_value(in->arena, &shapes[1])) &&
           APPLY(in->builder, &in->answer, "take_along_dim", input, indices, int_value(dim));
}

static bool infer_select(Inference *in) {
    in->rule->is_view = true;
    return infer_indexed(in);
}

// `x[:, mask] = values` is a `where` if the values are the same for each element that the mask
// picks. `trailing` dimensions come after the mask's.
static bool put_where(Inference *in, Value mask, int trailing) {
    Builder *builder = in->builder;
    Value input = *argument(in->bound, "input"), values = *argument(in->bound, "values");
    if (values.kind == VALUE_TENSOR && values.tensor->shape->dim_count > trailing)
        return refuse_data_dependent(in);
    while (trailing--)
        if (!APPLY(builder, &mask, "unsqueeze", mask, int_value(-1)))
            return false;
    if (flag_argument(in->bound, "accumulate") && !APPLY(builder, &values, "add", input, values))
        return false;
    return APPLY(builder, &in->answer, "where", mask, values, input) &&
           ((in->answer.tensor->shape == input.tensor->shape &&
             in->answer.tensor->dtype == input.tensor->dtype) ||
            refuse(in, "needs a mask and `values` that fit `input`"));
}

static bool infer_index_put(Inference *in) {
    const Value *indices = argument(in->bound, "indices");
    int count = in->rule->input_count - 1 - (port_of(in->bound, "values") >= 0);
    if (count == 1 && dtype_of(in, 1) == SG_BOOL) {
        int first = 0;
        while (indices->list.at[first].kind == VALUE_NONE)
            first++;
        if (first + rank_of(in, 1) <= rank_of(in, 0))
            return put_where(in, indices->list.at[first], rank_of(in, 0) - first - rank_of(in, 1));
    }
    return infer_indexed(in) &&
           apply_clauses(in, flag_argument(in->bound, "accumulate") ? "linear input+values"
                                                                    : "moves input+values");
}

static bool infer_embedding(Inference *in) {
    if (!need_rank(in, "weight", 2, 2))
        return false;
    int64_t rows = size_of(in, 1, 0).value, padding = int_argument(in->bound, "padding_idx");
    if (is_given(in->bound, "padding_idx") && (padding < -rows || padding >= rows))
        return refuse(in, "has no row %" PRId64 " for `padding_idx`", padding);
    if (padding < 0 && !need_fixed(in, size_of(in, 1, 0)))
        return false;
    if (padding < 0)
        define(in, "padding_idx", int_value(padding + rows));
    return infer_addressed(in, "weight", "input");
}

static bool infer_one_hot(Inference *in) {
    const Value *classes = argument(in->bound, "num_classes");
    if (classes->integer == -1)
        return refuse_data_dependent(in);
    if (classes->integer < 1)
        return refuse(in, "needs a positive `num_classes`, not %" PRId64, classes->integer);
    Frame frame = frame_input(in, 0);
    int factor = free_factor(in, fixed_size(classes->integer));
    factor_at(in, factor)->adjustments = SG_ADJUST_POSITION;
    add_dim(in, add_result(in, SG_I64, &frame), factor);
    return bound_index(in, 0, fixed_size(classes->integer));
}

static void one_hot(KernelContext *ctx) {
    int last = ctx->out->dim_count - 1;
    EACH_ELEMENT(at, ctx->out) {
        double index = *element_at(ctx->in, at.index);
        double hit = index == (double)global_position(ctx->out, last, at.index[last]);
        ctx->out->at[at.flat] = is_gap(ctx, index) ? NAN : hit;
    }
}

// Where the mask is broadcast along the last dimensions, it picks whole rows of the source. The
// input's shape is then `leading_shape` and that of a row; `places_shape` has 1 for the latter.
static void define_rows(Inference *in) {
    Shape leading = *shape_of(in, 0), places = leading, rows = {1, .dims = {-1}};
    int64_t left = shape_numel(shape_of(in, 2));
    for (int d = leading.dim_count - 1, m = rank_of(in, 1) - 1; d > 0; d--, m--) {
        if ((m >= 0 && !is_one(size_of(in, 1, m))) || leading.varies[d] || !leading.dims[d] ||
            left % leading.dims[d])
            break;
        left /= leading.dims[d];
        places.dims[--leading.dim_count] = 1;
    }
    for (int d = leading.dim_count; d < places.dim_count; d++)
        rows.dims[rows.dim_count++] = leading.dims[d];
    define(in, "leading_shape", shape_value(in->arena, &leading));
    define(in, "places_shape", shape_value(in->arena, &places));
    define(in, "rows_shape", shape_value(in->arena, &rows));
}

// Whether an op's result is its input, broadcast or as it is.
static bool only_broadcasts(const Op *op) {
    const OpDef *def = op->call->bound->def;
    if (!def->file || op->inputs.count != 1 || op->inputs.at[0]->dtype != op->results.at[0]->dtype)
        return false;
    return !strcmp(def->name, "expand") || !strcmp(def->name, "to") ||
           (op->call->rule->kind == SG_VIEW && op->inputs.at[0]->shape == op->results.at[0]->shape);
}

// The op broadcasts its mask itself, and has less of it to gather before an `expand`.
static void unexpand_mask(const Builder *builder, const Signature *signature, Value *values) {
    (void)signature;
    Value *mask = &values[1];
    if (builder->keeps_operands || values[0].kind != VALUE_TENSOR || mask->kind != VALUE_TENSOR ||
        mask->tensor->shape != values[0].tensor->shape)
        return;
    for (const Op *op = mask->tensor->producer; op && only_broadcasts(op);
         op = op->inputs.at[0]->producer)
        if (op->inputs.at[0]->shape != mask->tensor->shape)
            mask->tensor = op->inputs.at[0];
}

// Which element of the source lands where depends on all of the mask before it.
static bool infer_masked_scatter(Inference *in) {
    Shape shape = *shape_of(in, 0);
    if (!broadcast_shapes(in, &shape, shape_of(in, 1)))
        return false;
    if (shape.dim_count != rank_of(in, 0) || shape_numel(&shape) != shape_numel(shape_of(in, 0))) {
        Value input = *argument(in->bound, "input");
        return APPLY(in->builder, &input, "expand", input, shape_value(in->arena, &shape)) &&
               APPLY(in->builder, &in->answer, "masked_scatter", input,
                     *argument(in->bound, "mask"), *argument(in->bound, "source"));
    }
    Frame frame = frame_input(in, 0);
    if (dtype_of(in, 0) != dtype_of(in, 2))
        return refuse(in, "needs a `source` of the same type as `input`");
    if (shape_numel(&shape) && !shape_numel(shape_of(in, 2)))
        return refuse(in, "needs a `source` that is not empty");
    frame_mark(in, &frame, ~0u, FACTOR_WHOLE, SG_COMPLETE, 0);
    add_result(in, dtype_of(in, 0), &frame);
    define_dims(in, (1u << frame.count) - 1);
    define_rows(in);
    return attach_frame(in, 1, rank_of(in, 1), &frame);
}

#include "ops/lib/indexing.inc"
